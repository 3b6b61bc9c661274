"""Counts each point's neighbours, without listing them.

Weights are whole numbers held as floats, so their sums are exact in any order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.distances import distances_to_far_corner, distances_to_point, is_tight
from ..index.near_nodes import NearNodes, add_near_node, close_list
from ..index.search import Masks, over_leaves
from ..index.tree import NO_NODE, Tree, first_child, size, start_of
from ..index.walk import Stack, home_of, keep_near, pop, push_children, push_surroundings
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    at_most,
    first_lanes,
    lane_count,
    load,
    lowest_lane,
    spread,
    store,
    total,
    where,
    without_lowest,
)

_EMPTY = np.empty(0)


class _Count(NamedTuple):
    limit: float
    threshold: float
    weights: NDArray[np.float64]  # by position; empty if every point weighs 1
    node_weights: NDArray[np.float64]  # likewise
    is_core: NDArray[np.bool_]
    densities: NDArray[np.float64]  # empty unless wanted
    near_nodes: NearNodes


def find_cores(
    tree: Tree, weights: NDArray | None, queries: Masks, limit: float, min_pts: float, threads: int
) -> tuple[NDArray[np.bool_], NearNodes]:
    """By position, which of the query points are core. Counting stops at MinPts."""
    count = _count(tree, weights, queries, limit, min_pts, _EMPTY, threads)
    return count.is_core, count.near_nodes


def find_densities(
    tree: Tree, weights: NDArray | None, queries: Masks, limit: float, threads: int
) -> NDArray[np.float64]:
    """By position, the weight of each query point's whole neighbourhood."""
    densities = np.zeros(len(tree.rows))
    return _count(tree, weights, queries, limit, np.inf, densities, threads).densities


def _count(
    tree: Tree,
    weights: NDArray | None,
    queries: Masks,
    limit: float,
    threshold: float,
    densities: NDArray[np.float64],
    threads: int,
) -> _Count:
    count = _Count(
        limit=limit,
        threshold=float(threshold),
        weights=_EMPTY if weights is None else weights,
        node_weights=_EMPTY if weights is None else np.empty(len(tree.nodes)),
        is_core=np.zeros(len(tree.rows), np.bool_),
        densities=densities,
        near_nodes=NearNodes.none(len(tree.nodes)),
    )
    if weights is not None:
        _weigh_nodes(tree, count)

    def count_leaves(leaves: NDArray, stack: Stack) -> Stack:
        near_nodes = count.near_nodes.with_room_for(0 if len(densities) else len(leaves))
        own = count._replace(near_nodes=near_nodes)
        end = _count_leaves(tree, own, queries, leaves, stack, np.empty(WIDTH))
        return near_nodes.entries[:end].copy()

    runs = over_leaves(tree, threads, count_leaves)
    return count._replace(near_nodes=count.near_nodes.joined(tree, runs))


@compiled
def _weigh_nodes(tree: Tree, count: _Count) -> None:
    for node in range(len(tree.nodes) - 1, -1, -1):
        child = first_child(tree, node)
        if child:
            count.node_weights[node] = count.node_weights[child] + count.node_weights[child + 1]
        else:
            lanes = first_lanes(size(tree, node))
            count.node_weights[node] = _weigh(count, start_of(tree, node), lanes)


@compiled
def _count_leaves(
    tree: Tree, count: _Count, queries: Masks, leaves: NDArray, stack: Stack, sums: NDArray
) -> int:
    """Returns how many near nodes it has listed."""
    home, listed = as_index(NO_NODE), 0
    for leaf in leaves:
        start, lanes = start_of(tree, leaf), queries[leaf]
        home = home_of(tree, leaf, count.limit, home)
        store(sums, 0, spread(0.0))
        if is_tight(tree, home, count.limit):
            pending = _add_node(tree, count, lanes, home, sums, lanes)
        else:
            pending, _ = _add_leaf(tree, count, start, lanes, leaf, sums, lanes)
        if pending:
            end = add_near_node(count.near_nodes, listed, home, pending * (home != leaf))
            pending, end = _add_other_leaves(tree, count, leaf, home, pending, stack, sums, end)
            listed = close_list(count.near_nodes, leaf, listed, end, pending)
        cores = lanes & ~pending
        for lane in range(size(tree, leaf)):
            count.is_core[np.uintp(start + lane)] = cores >> lane & 1
        if len(count.densities):
            for lane in range(size(tree, leaf)):
                count.densities[start + lane] = sums[lane]
    return listed


@inlined
def _add_other_leaves(
    tree: Tree,
    count: _Count,
    leaf: int,
    home: int,
    pending: Mask,
    stack: Stack,
    sums: NDArray,
    end: int,
) -> tuple[Mask, int]:
    """Add to the sums of the pending lanes, and to the list of near nodes that has this end.

    Returns the lanes that stay below the threshold, and the list's new end.
    """
    start, limit = start_of(tree, leaf), spread(count.limit)
    height = push_surroundings(tree, stack, leaf, pending, count.limit, home)
    height = keep_near(tree, stack, 0, height, start, limit)
    while height and pending:
        height, node, lanes = pop(stack, height)
        lanes &= pending
        # Adding a whole node's weight is faster only if a neighbourhood holds several leaves.
        if count.threshold > 2 * WIDTH and lanes:
            whole = lanes & at_most(distances_to_far_corner(tree, start, node), limit)
            pending = _add_node(tree, count, whole, node, sums, pending)
            end = add_near_node(count.near_nodes, end, node, whole & pending)
            lanes &= ~whole
        if lanes and first_child(tree, node):
            above = push_children(tree, stack, height, node, lanes, start)
            height = keep_near(tree, stack, height, above, start, limit)
        elif lanes:
            pending, found = _add_leaf(tree, count, start, lanes, node, sums, pending)
            end = add_near_node(count.near_nodes, end, node, found & pending)
    return pending, end


@inlined
def _add_leaf(
    tree: Tree, count: _Count, start: int, lanes: Mask, leaf: int, sums: NDArray, pending: Mask
) -> tuple[Mask, Mask]:
    """Returns the lanes that are still pending, and those that have a neighbour in the leaf."""
    leaf_start, present, found = start_of(tree, leaf), first_lanes(size(tree, leaf)), 0
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        distances = distances_to_point(tree, leaf_start, start + lane)
        near = present & at_most(distances, spread(count.limit))
        sums[lane] += _weigh(count, leaf_start, near)
        pending &= ~((sums[lane] >= count.threshold) << lane)
        found |= (near != 0) << lane
    return pending, found


@inlined
def _add_node(
    tree: Tree, count: _Count, lanes: Mask, node: int, sums: NDArray, pending: Mask
) -> Mask:
    weight = count.node_weights[node] if len(count.weights) else float(size(tree, node))
    added = load(sums, 0) + where(lanes, spread(weight), spread(0.0))
    store(sums, 0, added)
    return pending & ~at_most(spread(count.threshold), added)


@inlined
def _weigh(count: _Count, start: int, lanes: Mask) -> float:
    if len(count.weights):
        return total(where(lanes, load(count.weights, start), spread(0.0)))
    return float(lane_count(lanes))
