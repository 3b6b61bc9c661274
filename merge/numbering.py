"""Gives the merged clusters their final numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Numbering(NamedTuple):
    clusters: NDArray[np.int32]  # by local cluster: its number, counted across all groups
    firsts: NDArray[np.intp]  # by number: the local cluster that has its smallest core point


def number_clusters(smallest: NDArray[np.float64], links: NDArray) -> Numbering:
    """Number from 0, in the lexicographic order of each cluster's smallest core point.

    `smallest` holds that point for each local cluster.
    """
    order = np.lexsort(smallest.T[::-1])
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    roots = _lowest_linked(len(order), ranks[links])
    is_root = roots == np.arange(len(order))
    return Numbering((np.cumsum(is_root, dtype=np.int32) - 1)[roots[ranks]], order[is_root])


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


def restart_by_group(groups: NDArray) -> NDArray[np.int32]:
    """Numbers from 0 in each run of equal rows."""
    indices = np.arange(len(groups), dtype=np.int32)
    starts = np.zeros_like(indices)
    starts[1:] = indices[1:] * (groups[1:] != groups[:-1]).any(axis=1)
    return indices - np.maximum.accumulate(starts)
