"""Finds the nearest of some known core points for new points."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from .index.borders import NOWHERE, Reach, nearest_anchors
from .index.norms import EUCLIDEAN, reduced_limit
from .index.search import masks_of
from .index.tree import Tree, build_tree
from .pairs.pairwise import Contest, compete
from .pairs.products import PairSearch, suits_products


def nearest_cores(
    points: NDArray, cores: NDArray, core_eps: NDArray, norm: int, group_axes: int, threads: int
) -> NDArray[np.integer]:
    """For each point, the index of the nearest core whose own Eps reaches it, or NOWHERE."""
    both = np.concatenate([cores, points])
    if suits_products(both, group_axes, norm):
        return _by_products(both, core_eps, group_axes, threads)[len(cores) :]
    return _by_tree(build_tree(both, norm, threads), core_eps, threads)[len(cores) :]


def _by_products(
    both: NDArray, core_eps: NDArray, group_axes: int, threads: int
) -> NDArray[np.int32]:
    cores, points = slice(len(core_eps)), slice(len(core_eps), None)
    limits = np.full(len(both), np.inf)
    limits[cores] = reduced_limit(EUCLIDEAN, core_eps)
    contest = Contest.among(both, limits)
    search = PairSearch(both, core_eps.max(), group_axes, threads)
    search.between(points, cores, partial(compete, contest))
    return contest.nearest.anchors


def _by_tree(tree: Tree, core_eps: NDArray, threads: int) -> NDArray[np.int64]:
    is_core = tree.rows < len(core_eps)
    seekers = masks_of(tree, ~is_core)
    best = np.full(len(tree.rows), NOWHERE, np.int64)
    eps_by_position = core_eps.take(tree.rows, mode="clip")
    for eps in np.unique(core_eps):
        # Going outwards ring by ring, the first core found is the nearest.
        anchors = masks_of(tree, is_core & (eps_by_position >= eps))
        reach = Reach(seekers, anchors, reduced_limit(tree.norm, [eps]))
        found = nearest_anchors(tree, reach, threads).anchors
        np.copyto(best, found, where=best == NOWHERE)
    by_row = np.empty_like(best)
    by_row[tree.rows] = np.where(best == NOWHERE, NOWHERE, tree.rows[best].astype(np.int64))
    return by_row
