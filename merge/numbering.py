"""Gives the merged clusters their final numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Numbering(NamedTuple):
    """Both arrays are by local cluster."""

    clusters: NDArray[np.int32]  # counted across all groups
    numbers: NDArray[np.int32]  # restarting in each group


def number_clusters(
    smallest: NDArray[np.float64], links: NDArray, group_axes: int = 0
) -> Numbering:
    """Number from 0, in the lexicographic order of each cluster's smallest core point.

    `smallest` holds that point for each local cluster; its first `group_axes` name the group.
    """
    order = np.lexsort(smallest.T[::-1]) if smallest.shape[1] else np.arange(len(smallest))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    roots = _lowest_linked(len(order), ranks[links])
    is_root = roots == np.arange(len(order))
    clusters = (np.cumsum(is_root, dtype=np.int32) - 1)[roots[ranks]]
    return Numbering(clusters, _restart_by_group(smallest[order[is_root], :group_axes])[clusters])


def _lowest_linked(count: int, links: NDArray) -> NDArray[np.int32]:
    """For each node of a graph, the lowest node of its component."""
    lowest = np.arange(count, dtype=np.int32)
    if len(links):
        # Imported late, because most small runs have nothing to merge.
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        nodes, ends = np.unique(links.ravel(), return_inverse=True)
        graph = coo_matrix((np.ones(len(links)), (ends[::2], ends[1::2])), (len(nodes),) * 2)
        _, components = connected_components(graph, directed=False)
        lowest[nodes] = nodes[np.unique(components, return_index=True)[1]][components]
    return lowest


def _restart_by_group(groups: NDArray[np.float64]) -> NDArray[np.int32]:
    indices = np.arange(len(groups), dtype=np.int32)
    starts = np.zeros_like(indices)
    starts[1:] = indices[1:] * (groups[1:] != groups[:-1]).any(axis=1)
    return indices - np.maximum.accumulate(starts)
