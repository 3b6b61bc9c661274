"""Eps from the k-distance curve: one for all the data, or one for each slab."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..local_clustering.eps.knee import suggest_eps
from ..partitioning.basins import joins_clusters
from ..partitioning.density import MOST_AXES, DensityMap
from ..partitioning.plan import Leaf, Node, Plan, with_leaves
from ..space import Space
from .curve import Curve

LEAST_PROBES_PER_SLAB = 10
WIDENINGS = (1.6, 1.4, 1.2)


def auto_eps(k_distances: NDArray[np.float64], space: Space) -> float:
    """Rounded, so that the Eps that is printed gives the same labels when it is typed in."""
    if not len(k_distances):
        raise InputError(
            "Eps cannot be chosen from this data: it needs at least MinPts rows, at two or more "
            "places. Lower MinPts, or give Eps as a number."
        )
    eps = float(space.users_distance(np.array(suggest_eps(k_distances))))
    unit = 10.0 ** (math.floor(math.log10(eps)) - 3)
    # Up, because on a grid the suggestion is a distance that many pairs share.
    return space.embed_eps(float(f"{math.floor(eps / unit + 1.000001) * unit:.4g}"))


def density_regions(curve: Curve, space: Space, min_pts: int) -> Node:
    axes = range(space.group_axes, len(space.axis_names))
    least = max(3 * LEAST_PROBES_PER_SLAB, min(4 * min_pts, len(curve.probes) // 100))
    choose_eps = partial(auto_eps, space=space)
    regions = DensityMap(curve.probes, curve.distances, axes, least, choose_eps).regions()
    return (
        regions
        if isinstance(regions, Leaf)
        else with_own_eps(regions, curve, space, regions.largest_eps)
    )


def with_own_eps(regions: Node, curve: Curve, space: Space, fallback: float) -> Node:
    owners = Plan(regions).owners(curve.probes)
    curves = (
        Curve(curve.probes[owners == n], curve.distances[owners == n])
        for n in range(regions.slab_count)
    )
    each = (
        _generous_eps(own, space) if len(own.probes) >= LEAST_PROBES_PER_SLAB else fallback
        for own in curves
    )
    return with_leaves(regions, map(Leaf, each))


def _generous_eps(curve: Curve, space: Space) -> float:
    """The knee leaves the edges of the clusters out, so Eps grows while that joins none of them."""
    probes = curve.probes[:, np.argsort(-curve.probes.std(axis=0), kind="stable")[:MOST_AXES]]
    knee = suggest_eps(curve.distances)
    safe = (
        factor
        for factor in WIDENINGS
        if not joins_clusters(probes, curve.distances, knee, knee * factor)
    )
    return auto_eps(curve.distances * next(safe, 1), space)
