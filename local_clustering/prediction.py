"""Finds the nearest of some known core points for new points."""

import numpy as np
from numpy.typing import NDArray

from .index.borders import NOWHERE, Nearest, keep_nearest
from .index.nearest import find_nearest
from .index.norms import EUCLIDEAN, Norm, reduced_limit
from .index.search import RangeSearch, masks_of
from .index.tree import Tree, build_tree
from .pairs.distances import within_limits
from .pairs.products import Pairs, PairSearch, suits_products


def nearest_cores(
    points: NDArray, cores: NDArray, core_eps: NDArray, norm: Norm, group_axes: int, threads: int
) -> Nearest:
    """For each point, the nearest core whose own Eps reaches it."""
    if len(core_eps) != len(cores):
        raise ValueError(f"There are {len(cores)} core points, but {len(core_eps)} values of Eps.")
    if not len(cores) or not len(points):
        return Nearest.none(len(points))
    both = np.concatenate([cores, points])
    if suits_products(both, group_axes, norm):
        nearest = _by_products(both, core_eps, group_axes, threads)
    else:
        nearest = _by_tree(build_tree(both, norm, threads), core_eps, threads)
    return Nearest(nearest.cores[len(cores) :], nearest.distances[len(cores) :])


def _by_products(both: NDArray, core_eps: NDArray, group_axes: int, threads: int) -> Nearest:
    both = np.ascontiguousarray(both)
    cores, points = slice(len(core_eps)), slice(len(core_eps), None)
    limits, nearest = np.full(len(both), np.inf), Nearest.none(len(both))
    limits[cores] = reduced_limit(EUCLIDEAN, core_eps)

    def consume(pairs: Pairs) -> None:
        keep_nearest(nearest, *within_limits(both, pairs, limits), both)

    PairSearch(both, core_eps.max(), group_axes, threads).between(points, cores, consume)
    return nearest


def _by_tree(tree: Tree, core_eps: NDArray, threads: int) -> Nearest:
    """A search has one limit for all its targets, so there is one search for each Eps."""
    count = len(tree.rows)
    queries, nearest = masks_of(tree, tree.rows >= len(core_eps)), Nearest.none(count)
    is_target = np.zeros(count, np.bool_)
    for eps in np.unique(core_eps):
        is_target[: len(core_eps)] = core_eps == eps
        targets = masks_of(tree, is_target[tree.rows])
        search = RangeSearch(queries, targets, reduced_limit(tree.norm, [eps]))
        find_nearest(tree, search, nearest, threads)
    found, by_row = np.flatnonzero(nearest.cores != NOWHERE), Nearest.none(count)
    by_row.cores[tree.rows[found]] = tree.rows[nearest.cores[found]]
    by_row.distances[tree.rows[found]] = nearest.distances[found]
    return by_row
