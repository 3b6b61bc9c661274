"""Eps from the k-distance curve: one for all the data, or one for each slab."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..local_clustering.eps.knee import suggest_eps
from ..partitioning.density import DensityMap
from ..partitioning.plan import Leaf, Node, Plan, with_leaves
from ..space import Space
from .curve import Curve

LEAST_PROBES_PER_SLAB = 10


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
    return DensityMap(
        curve.probes, curve.distances, axes, least, partial(auto_eps, space=space)
    ).regions()


def with_own_eps(regions: Node, curve: Curve, space: Space, fallback: float) -> Node:
    owners = Plan(regions).owners(curve.probes)
    curves = (curve.distances[owners == slab] for slab in range(regions.slab_count))
    each = (
        auto_eps(own, space) if len(own) >= LEAST_PROBES_PER_SLAB else fallback for own in curves
    )
    return with_leaves(regions, map(Leaf, each))
