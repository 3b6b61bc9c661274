"""Awkward inputs: points on a lattice, so that duplicates and ties at exactly Eps are common."""

import numpy as np
from hypothesis import strategies as st

from slabscan.partitioning.plan import Leaf, Split

from . import oracle

randoms = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def scenes(draw, metric="euclidean", most=400, dimensions=(1, 2, 2, 2, 3, 3, 4, 5, 7, 12, 20, 33)):
    """Points, an Eps that is the distance of some pair, and MinPts."""
    random = draw(randoms)
    count, axes = random.integers(1, most), draw(st.sampled_from(dimensions))
    side = max(2, round((count * random.choice([0.3, 3, 30])) ** (1 / axes)))
    points = random.integers(side, size=(count, axes)).astype(float)
    if draw(st.booleans()):
        points[: count // 2] += random.normal(size=(count // 2, axes))
    points = points * random.choice([1, 0.1, 1e-7]) + random.choice([0, -3, 1e6])
    min_pts = draw(st.sampled_from([1, 2, 3, 4, 5, 8, 20, 70]))
    nearest = np.sort(oracle.distance_matrix(points[:1], metric, points)[0])
    eps = nearest[min(count - 1, random.integers(2 * min_pts + 1))] or 0.1
    return points, float(eps), min_pts


def any_cuts(random, points, choose_eps, depth=2):
    """A tree of cuts, many of them through points and closer together than Eps."""
    if not depth or random.random() < 0.15:
        return Leaf(choose_eps())
    axis = int(random.integers(points.shape[1]))
    cuts = np.unique(random.choice(points[:, axis], random.integers(1, 4)))
    parts = [any_cuts(random, points, choose_eps, depth - 1) for _ in range(len(cuts) + 1)]
    return Split(axis, tuple(cuts), tuple(parts))
