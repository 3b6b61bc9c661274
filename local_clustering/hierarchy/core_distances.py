"""A point's core distance is the distance to its MinPts-th neighbour, itself counted.

Each lane of a leaf keeps its nearest distances so far in rising order, so that one pass of minima
and maxima inserts a new point into all of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.distances import distances_to_box, distances_to_point
from ..index.search import over_leaves
from ..index.tree import Tree, first_child, size, start_of
from ..index.walk import Stack, keep_near, pop, push_children, push_surroundings
from ..machine.compiled import compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Lanes,
    Mask,
    below,
    first_lanes,
    lane_count,
    larger,
    largest,
    load,
    lowest_lane,
    smaller,
    spread,
    store,
    where,
    without_lowest,
)

_RANKS_BETWEEN_CHECKS = 16
# Testing a box costs as much as measuring this many lanes.
_LANES_PER_BOX_TEST = 2


class _Search(NamedTuple):
    min_pts: int
    bound: float  # only shorter distances count
    copies: NDArray[np.float64]  # by position
    found: NDArray[np.float64]


def find_core_distances(
    tree: Tree, copies: NDArray[np.float64], min_pts: int, limit: float, threads: int
) -> NDArray[np.float64]:
    """Reduced, by position, padded, and infinite where they exceed the limit."""
    found = np.full(len(tree.rows) + WIDTH, np.inf)
    search = _Search(int(min_pts), float(np.nextafter(limit, np.inf)), copies, found)
    over_leaves(
        tree,
        threads,
        lambda leaves, stack: _search_from(tree, search, leaves, stack, np.empty(min_pts * WIDTH)),
    )
    return found


@compiled
def _search_from(
    tree: Tree, search: _Search, leaves: NDArray, stack: Stack, nearest: NDArray
) -> None:
    """`nearest` is by rank and lane."""
    last = len(nearest) - WIDTH
    for leaf in leaves:
        start, present = start_of(tree, leaf), first_lanes(size(tree, leaf))
        for offset in range(0, len(nearest), WIDTH):
            store(nearest, offset, where(present, spread(search.bound), spread(0.0)))
        _insert_points(tree, search, start, start, present, nearest)
        _search_other_leaves(tree, search, leaf, stack, nearest)
        for lane in range(size(tree, leaf)):
            if nearest[last + lane] < search.bound:
                search.found[start + lane] = nearest[last + lane]


@inlined
def _search_other_leaves(
    tree: Tree, search: _Search, leaf: int, stack: Stack, nearest: NDArray
) -> None:
    start, last = start_of(tree, leaf), len(nearest) - WIDTH
    present, farthest = first_lanes(size(tree, leaf)), largest(load(nearest, last))
    height = push_surroundings(tree, stack, leaf, present, farthest, leaf)
    height = keep_near(tree, stack, 0, height, start, load(nearest, last))
    while height:
        height, node, lanes = pop(stack, height)
        if first_child(tree, node):
            above = push_children(tree, stack, height, node, lanes, start)
            height = keep_near(tree, stack, height, above, start, load(nearest, last))
            continue
        if lane_count(lanes) > _LANES_PER_BOX_TEST:  # the limits have shrunk since it was pushed
            lanes &= below(distances_to_box(tree, start, node), load(nearest, last))
        nearer = _nearer_points(tree, start, lanes, node, nearest)
        _insert_points(tree, search, start, start_of(tree, node), nearer, nearest)


@inlined
def _nearer_points(tree: Tree, start: int, lanes: Mask, other: int, nearest: NDArray) -> Mask:
    """Those of another leaf that any of the lanes would keep."""
    nearer = 0
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        distances = distances_to_point(tree, start_of(tree, other), start + lane)
        nearer |= below(distances, spread(nearest[np.uintp(len(nearest) - WIDTH + lane)]))
    return nearer & first_lanes(size(tree, other))


@inlined
def _insert_points(
    tree: Tree, search: _Search, start: int, other_start: int, points: Mask, nearest: NDArray
) -> None:
    while points:
        position, points = other_start + lowest_lane(points), without_lowest(points)
        distances = distances_to_point(tree, start, position)
        for _ in range(min(int(search.copies[np.uintp(position)]), search.min_pts)):
            _insert(nearest, distances)


@inlined
def _insert(nearest: NDArray, distances: Lanes) -> None:
    upper = load(nearest, len(nearest) - WIDTH)
    for offset in range(len(nearest) - WIDTH, 0, -WIDTH):
        lower = load(nearest, offset - WIDTH)
        store(nearest, offset, smaller(upper, larger(lower, distances)))
        if offset % (_RANKS_BETWEEN_CHECKS * WIDTH) == 0 and not below(distances, lower):
            return
        upper = lower
    store(nearest, 0, smaller(upper, distances))
