"""Finds the core points around points that are not core themselves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    at_most,
    load,
    lowest_lane,
    smallest,
    spread,
    where,
    without_lowest,
)
from .search import (
    Masks,
    Stack,
    distances_to_box,
    distances_to_point,
    enclosing_node,
    over_leaves,
    pop,
    precedes,
    push_children,
    push_first,
)
from .tree import Tree, first_child, start_of

NOWHERE = -1


class Reach(NamedTuple):
    """Which points look for which, and how far."""

    seekers: Masks
    anchors: Masks
    limits: NDArray[np.float64]  # reduced; by position, or one for all


class Nearest(NamedTuple):
    anchors: NDArray[np.int32]  # by position: a position, or NOWHERE
    distances: NDArray[np.float64]  # reduced; set only where there is an anchor


def nearest_anchors(tree: Tree, reach: Reach, threads: int) -> Nearest:
    """Each seeker's nearest anchor in reach. A tie goes to the lexicographically smallest."""
    nearest = Nearest(np.full(len(tree.rows), NOWHERE, np.int32), np.empty(len(tree.rows)))
    over_leaves(
        tree,
        threads,
        lambda leaves, stack: _find_nearest(tree, reach, leaves, stack, np.zeros(WIDTH), nearest),
    )
    return nearest


def clusters_in_reach(tree: Tree, reach: Reach, clusters: NDArray, threads: int) -> NDArray:
    """Pairs of a seeker's position and each cluster with an anchor in its reach. Some repeat."""

    def list_pairs(leaves: NDArray, stack: Stack) -> NDArray:
        needed, pairs = len(leaves) + 1, np.empty((0, 2), np.int32)
        while needed > len(pairs):
            pairs = np.empty((needed, 2), np.int32)
            needed = _list_clusters(tree, reach, clusters, leaves, stack, np.zeros(WIDTH), pairs)
        return pairs[:needed]

    return np.concatenate(over_leaves(tree, threads, list_pairs))


@compiled
def _find_nearest(
    tree: Tree, reach: Reach, leaves: NDArray, stack: Stack, limits: NDArray, nearest: Nearest
) -> None:
    for leaf in leaves:
        start = start_of(tree, leaf)
        height = _begin_walk(tree, reach, leaf, stack, limits)
        while height:
            height, other, lanes = next_leaf(tree, reach, start, stack, height, limits)
            while lanes:
                lane, lanes = lowest_lane(lanes), without_lowest(lanes)
                _improve(tree, reach, start, lane, other, limits, nearest)


@inlined
def _improve(
    tree: Tree, reach: Reach, start: int, lane: int, leaf: int, limits: NDArray, nearest: Nearest
) -> None:
    """Take a better anchor from the leaf, if it has one, and shrink the lane's limit to it."""
    position, leaf_start = start + lane, start_of(tree, leaf)
    distances = distances_to_point(tree, leaf_start, position)
    found = reach.anchors[leaf] & at_most(distances, spread(limits[lane]))
    if not found:
        return
    distance = smallest(where(found, distances, spread(np.inf)))
    if distance < limits[lane]:
        limits[lane], nearest.anchors[position] = distance, NOWHERE
    nearest.distances[position] = distance
    tied = found & at_most(distances, spread(distance))
    while tied:
        anchor, tied = leaf_start + lowest_lane(tied), without_lowest(tied)
        best = as_index(nearest.anchors[position])
        if best == NOWHERE or precedes(tree, anchor, best):
            nearest.anchors[position] = anchor


@compiled
def _list_clusters(
    tree: Tree,
    reach: Reach,
    clusters: NDArray,
    leaves: NDArray,
    stack: Stack,
    limits: NDArray,
    pairs: NDArray,
) -> int:
    """Fill `pairs` as far as it goes, and return how many there are."""
    count = 0
    for leaf in leaves:
        start = start_of(tree, leaf)
        height = _begin_walk(tree, reach, leaf, stack, limits)
        while height:
            height, other, lanes = next_leaf(tree, reach, start, stack, height, limits)
            while lanes:
                lane, lanes = lowest_lane(lanes), without_lowest(lanes)
                distances = distances_to_point(tree, start_of(tree, other), start + lane)
                found = reach.anchors[other] & at_most(distances, spread(limits[lane]))
                previous = NOWHERE
                while found:
                    cluster = clusters[start_of(tree, other) + lowest_lane(found)]
                    if cluster != previous and count < len(pairs):
                        pairs[count, 0], pairs[count, 1] = start + lane, cluster
                    count += cluster != previous
                    previous, found = cluster, without_lowest(found)
    return count


@inlined
def _begin_walk(tree: Tree, reach: Reach, leaf: int, stack: Stack, limits: NDArray) -> int:
    lanes, farthest = reach.seekers[leaf], 0.0
    if not lanes:
        return 0
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        limits[lane] = reach.limits[start_of(tree, leaf) + lane if len(reach.limits) > 1 else 0]
        farthest = max(farthest, limits[lane])
    return push_first(stack, enclosing_node(tree, leaf, farthest), reach.seekers[leaf])


@inlined
def next_leaf(
    tree: Tree, reach: Reach, start: int, stack: Stack, height: int, limits: NDArray
) -> tuple[int, int, Mask]:
    """Walk on to a leaf with anchors. Returns the height, the leaf, and the lanes near it."""
    while height:
        height, node, lanes = pop(stack, height)
        if not reach.anchors[node]:
            continue
        lanes &= at_most(distances_to_box(tree, start, node), load(limits, 0))
        if lanes and not first_child(tree, node):
            return height, node, lanes
        if lanes:
            height = push_children(tree, stack, height, node, lanes, start)
    return 0, 0, 0
