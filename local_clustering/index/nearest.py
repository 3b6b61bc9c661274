"""Searches the tree for the core point that each border point joins."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    absolute,
    at_most,
    lowest_lane,
    smallest,
    spread,
    where,
    without_lowest,
)
from .borders import NOWHERE, Nearest, keep_if_nearer
from .distances import distance_between, distances_to_point, gaps_to_point
from .norms import limit_for_share, share_of_limits
from .search import RangeSearch, begin_walk, copy_limits, next_leaf, over_leaves
from .tree import Tree, space_axes, start_of
from .walk import Stack


def find_nearest(tree: Tree, search: RangeSearch, nearest: Nearest, threads: int) -> None:
    """Update `nearest`, which is by position, with the targets within each query's limit."""
    over_leaves(
        tree,
        threads,
        lambda leaves, stack: _find_nearest(tree, search, leaves, stack, np.zeros(WIDTH), nearest),
    )


@compiled
def _find_nearest(
    tree: Tree,
    search: RangeSearch,
    leaves: NDArray,
    stack: Stack,
    limits: NDArray,
    nearest: Nearest,
) -> None:
    for leaf in leaves:
        start, lanes = start_of(tree, leaf), search.queries[leaf]
        if not lanes:
            continue
        copy_limits(tree, search, leaf, limits)
        # What the leaf itself holds narrows the search of the others.
        if search.targets[leaf]:
            _search_lanes(tree, search, start, lanes, leaf, limits, nearest)
        height = begin_walk(tree, search, leaf, stack, limits)
        while height:
            height, other, lanes = next_leaf(tree, search, start, stack, height, limits)
            _search_lanes(tree, search, start, lanes, other, limits, nearest)


@inlined
def _search_lanes(
    tree: Tree,
    search: RangeSearch,
    start: int,
    lanes: Mask,
    leaf: int,
    limits: NDArray,
    nearest: Nearest,
) -> None:
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        limits[lane] = _search_leaf(tree, search, start + lane, leaf, limits[lane], nearest)


@inlined
def _search_leaf(
    tree: Tree, search: RangeSearch, position: int, leaf: int, limit: float, nearest: Nearest
) -> float:
    """Returns the limit for the rest of the walk: a farther target can no longer be chosen."""
    start = start_of(tree, leaf)
    distances = distances_to_point(tree, start, position)
    found = search.targets[leaf] & at_most(distances, spread(limit))
    if not found:
        return limit
    if tree.norm.within:
        return _search_in_time(tree, search.limits[0], position, start, found, nearest)
    distance = smallest(where(found, distances, spread(np.inf)))
    tied = found & at_most(distances, spread(distance))
    while tied:
        keep_if_nearer(nearest, position, start + lowest_lane(tied), distance, tree.columns)
        tied = without_lowest(tied)
    return distance


@inlined
def _search_in_time(
    tree: Tree, limit: float, position: int, start: int, found: Mask, nearest: Nearest
) -> float:
    """`limit` is that of Eps, and `found` are the lanes within it. Returns the narrowed limit."""
    norm, axis = tree.norm, space_axes(tree)
    if nearest.cores[position] != NOWHERE:
        longest = spread(norm.within * nearest.distances[position] * (1 + 1e-9))
        found &= at_most(absolute(gaps_to_point(tree, axis, start, position)), longest)
    while found:
        core, found = start + lowest_lane(found), without_lowest(found)
        time_apart = tree.columns[axis, core] - tree.columns[axis, position]
        share = share_of_limits(norm, distance_between(tree, core, position), limit, time_apart)
        keep_if_nearer(nearest, position, core, share, tree.columns)
    return limit_for_share(norm, limit, nearest.distances[position])
