"""Searches the tree for every cluster that has a core point within Eps of a point."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled
from ..machine.lanes import WIDTH, at_most, lowest_lane, spread, without_lowest
from .borders import NOWHERE
from .distances import distances_to_point
from .search import RangeSearch, begin_walk, copy_limits, next_leaf, over_leaves
from .tree import Tree, start_of
from .walk import Stack, push


def find_contacts(tree: Tree, search: RangeSearch, clusters: NDArray, threads: int) -> NDArray:
    """Rows of a query's position and the cluster of a target within its limit. Some repeat."""

    def list_pairs(leaves: NDArray, stack: Stack) -> NDArray:
        needed, pairs = len(leaves) + 1, np.empty((0, 2), np.int32)
        while needed > len(pairs):
            pairs = np.empty((needed, 2), np.int32)
            needed = _list_clusters(tree, search, clusters, leaves, stack, np.zeros(WIDTH), pairs)
        return pairs[:needed]

    return np.concatenate(over_leaves(tree, threads, list_pairs))


@compiled
def _list_clusters(
    tree: Tree,
    search: RangeSearch,
    clusters: NDArray,
    leaves: NDArray,
    stack: Stack,
    limits: NDArray,
    pairs: NDArray,
) -> int:
    """Fill `pairs` as far as it goes, and return how many there are."""
    count = 0
    for leaf in leaves:
        if not search.queries[leaf]:
            continue
        start = start_of(tree, leaf)
        copy_limits(tree, search, leaf, limits)
        height = begin_walk(tree, search, leaf, stack, limits)
        height = push(stack, height, leaf, search.queries[leaf])
        while height:
            height, other, lanes = next_leaf(tree, search, start, stack, height, limits)
            while lanes:
                lane, lanes = lowest_lane(lanes), without_lowest(lanes)
                distances = distances_to_point(tree, start_of(tree, other), start + lane)
                found = search.targets[other] & at_most(distances, spread(limits[lane]))
                previous = NOWHERE
                while found:
                    cluster = clusters[start_of(tree, other) + lowest_lane(found)]
                    if cluster != previous and count < len(pairs):
                        pairs[count, 0], pairs[count, 1] = start + lane, cluster
                    count += cluster != previous
                    previous, found = cluster, without_lowest(found)
    return count
