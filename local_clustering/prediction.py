"""Finds the nearest of some known core points for new points."""

import numpy as np
from numpy.typing import NDArray

from .borders import NOWHERE, Reach, nearest_anchors
from .norms import reduced_limit
from .search import masks_of
from .tree import build_tree


def nearest_cores(
    points: NDArray, cores: NDArray, core_eps: NDArray, norm: int, threads: int
) -> NDArray[np.int64]:
    """For each point, the index of the nearest core whose own Eps reaches it, or NOWHERE."""
    tree = build_tree(np.concatenate([cores, points]), norm, threads)
    is_core = tree.rows < len(cores)
    seekers = masks_of(tree, ~is_core)
    best = np.full(len(tree.rows), NOWHERE, np.int64)
    eps_by_position = core_eps.take(tree.rows, mode="clip")
    for eps in np.unique(core_eps):
        # Going outwards ring by ring, the first core found is the nearest.
        anchors = masks_of(tree, is_core & (eps_by_position >= eps))
        reach = Reach(seekers, anchors, reduced_limit(norm, [eps]))
        found = nearest_anchors(tree, reach, threads).anchors
        np.copyto(best, found, where=best == NOWHERE)
    by_row = np.empty_like(best)
    by_row[tree.rows] = np.where(best == NOWHERE, NOWHERE, tree.rows[best].astype(np.int64))
    return by_row[len(cores) :]
