"""Small inputs that other implementations have got wrong, each with its right answer."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    points: np.ndarray
    eps: float
    min_pts: int
    labels: list
    cores: int
    cuts: tuple = ()
    metric: str = "euclidean"


def case(points, *answer, **options):
    return Case(np.array(points, float).reshape(len(points), -1), *answer, **options)


_ARM = [1, 2, 2.5, 2.75, 3]
_CHAIN = np.random.default_rng(0).permutation(10_000)
_FIXES = np.array([51.5, -0.1]) + np.random.default_rng(0).random((50_000, 2)) * 1e-4
_GRID = [(x, y) for x in range(100) for y in range(100)]

CASES = {
    "merged through a border point": case(
        [-2, -1.75, -1.5, -1, 0, 1, 1.5, 1.75, 2], 1, 4, [0] * 5 + [1] * 4, 8, cuts=(0,)
    ),
    "split at a cut": case([-1.5, -0.5, 0.5, 1.5], 1, 3, [0] * 4, 2, cuts=(0,)),
    "long chain": case(_CHAIN, 1, 3, [0] * 10_000, 9_998, cuts=tuple(range(500, 10_000, 500))),
    "core point left alone": case(
        [(0, 0), *((r, 0) for r in _ARM), *((-r, 0) for r in _ARM), *((0, r) for r in _ARM)],
        1,
        4,
        [1, 1, 3, 3, 3, 3, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2],
        13,
    ),
    "noise dropped": case([0, 0.5, 1, 10], 1, 3, [0, 0, 0, -1], 3),
    "nothing but noise": case([0, 10, 20], 1, 2, [-1] * 3, 0),
    "identical rows": case([(0, 0)] * 3 + [(9, 9)], 1, 3, [0, 0, 0, -1], 3),
    "third axis": case([(0, 0, 0), (0, 0, 10)] * 3, 1, 3, [0, 1] * 3, 6),
    "diagonal neighbour": case([(0, 0, 0), (0.57, 0.57, 0), (1.16, 1.16, 0)], 1, 2, [0] * 3, 3),
    "far from the origin": case([(4e5, 4e5), (4e5, 400_001), (4e5, 400_005)], 2, 1, [0, 0, 1], 3),
    "cell index overflow": case(
        [x + step for x in (0, 2**32, 2**33, 2**40) for step in (0, 0.25, 0.5)],
        1,
        3,
        [cluster for cluster in range(4) for _ in range(3)],
        12,
    ),
    "all pairs are neighbours": case(_FIXES, 50, 3, [0] * 50_000, 50_000, metric="haversine"),
    "heap of duplicates": case(
        [(-7, -7)] * 100_000 + _GRID, 1e-4, 5, [0] * 100_000 + [-1] * 10_000, 100_000
    ),
    "date line and pole": case(
        [(0, 179.9999), (0, -179.9999), (89.9999, 0), (89.9999, 180)],
        50,
        2,
        [0, 0, 1, 1],
        4,
        metric="haversine",
    ),
    # Each slab finds only two of the four core points core, and they zigzag across the cut.
    "one label per shared point": case(
        [(-0.1, -0.9), (0.1, 0), (-0.1, 0.8), (0.1, -1.7)]
        + [(-1.05, -0.9), (1.05, 0), (-1.05, 0.8), (1.05, -1.7)] * 2,
        1,
        4,
        [0] * 12,
        4,
        cuts=(0,),
    ),
}
