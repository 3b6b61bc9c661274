"""Joins all core points that lie within Eps of each other, skipping what is joined already."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons, union
from ..index.distances import boxes_are_near, distances_to_box, distances_to_point, is_tight
from ..index.search import Masks, masks_of, over_leaves
from ..index.tree import (
    NO_NODE,
    ROOT,
    Tree,
    child_holding,
    first_child,
    holds,
    side_of,
    start_of,
)
from ..index.walk import Stack, home_of, pop, push_children, push_earlier_surroundings
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    Mask,
    at_most,
    equal_to,
    lowest_lane,
    spread,
    without_lowest,
)

MIXED = -1
_MUCH_WIDER = 8
_ONE_LANE = 1


class _Linking(NamedTuple):
    limit: float
    cores: Masks
    parents: Parents
    # By node: one of its core points once they are all in one set, and MIXED until then.
    representatives: NDArray[np.int32]
    # By node: another that is out of the reach of all its core points, or NO_NODE.
    far_from: NDArray[np.int32]


def connect_cores(tree: Tree, is_core: NDArray[np.bool_], limit: float, threads: int) -> Parents:
    linking = _Linking(
        limit=limit,
        cores=masks_of(tree, is_core),
        parents=singletons(len(is_core)),
        representatives=np.full(len(tree.nodes), MIXED, np.int32),
        far_from=np.full(len(tree.nodes), NO_NODE, np.int32),
    )
    over_leaves(tree, threads, lambda leaves, _: _link_within_leaves(tree, linking, leaves))
    over_leaves(tree, threads, lambda leaves, stack: _link_leaves(tree, linking, leaves, stack))
    return linking.parents


@compiled
def _link_within_leaves(tree: Tree, linking: _Linking, leaves: NDArray) -> None:
    home = as_index(NO_NODE)
    for leaf in leaves:
        if not linking.cores[leaf]:
            continue
        home = home_of(tree, leaf, linking.limit, home)
        if is_tight(tree, home, linking.limit):
            _join_home(tree, linking, leaf, home)
        else:
            _join_neighbours(tree, linking, leaf)


@inlined
def _join_home(tree: Tree, linking: _Linking, leaf: int, home: int) -> None:
    """All the core points of a tight node are neighbours."""
    if linking.representatives[home] == MIXED:
        linking.representatives[home] = _first_core(tree, linking, home)
    first = linking.representatives[leaf] = linking.representatives[home]
    _set_parent(linking.parents, start_of(tree, leaf), linking.cores[leaf], first)


@inlined
def _join_neighbours(tree: Tree, linking: _Linking, leaf: int) -> None:
    start, unreached = start_of(tree, leaf), linking.cores[leaf]
    while unreached:
        component = _flood_fill(tree, linking.limit, start, unreached)
        _set_parent(linking.parents, start, component, start + lowest_lane(component))
        if component == linking.cores[leaf]:
            linking.representatives[leaf] = start + lowest_lane(component)
        unreached &= ~component


@inlined
def _first_core(tree: Tree, linking: _Linking, node: int) -> int:
    while first_child(tree, node):
        child = first_child(tree, node)
        node = child + (linking.cores[child] == 0)
    return start_of(tree, node) + lowest_lane(linking.cores[node])


@inlined
def _flood_fill(tree: Tree, limit: float, start: int, lanes: Mask) -> Mask:
    """The lanes that a chain of neighbours joins to the lowest lane."""
    unreached = without_lowest(lanes)
    frontier = lanes ^ unreached
    while frontier and unreached:
        distances = distances_to_point(tree, start, start + lowest_lane(frontier))
        reached = unreached & at_most(distances, spread(limit))
        frontier = without_lowest(frontier) | reached
        unreached ^= reached
    return lanes ^ unreached


@compiled
def _link_leaves(tree: Tree, linking: _Linking, leaves: NDArray, stack: Stack) -> None:
    """Link each leaf to those before it, which are mostly joined by then and so skipped whole."""
    home, linked, is_done = as_index(NO_NODE), 0, False
    for leaf in leaves:
        if not linking.cores[leaf]:
            continue
        last, home = home, home_of(tree, leaf, linking.limit, home)
        if home != last:
            linked, is_done = 0, False
        elif not is_done and linked & (linked - 1) == 0:  # after 1, 2, 4, ... of its leaves
            is_done = _is_joined_to_all_near(tree, linking, home, stack)
        if not is_done:
            _link_leaf(tree, linking, leaf, home, stack)
            linked += 1


@inlined
def _link_leaf(tree: Tree, linking: _Linking, leaf: int, home: int, stack: Stack) -> None:
    start = start_of(tree, leaf)
    height = push_earlier_surroundings(tree, stack, leaf, linking.cores[leaf], linking.limit, home)
    while height:
        height, node, lanes = pop(stack, height)
        if not linking.cores[node]:
            continue
        lanes = _lanes_that_may_link(tree, linking, leaf, lanes, node)
        if not lanes or _is_known_to_be_far(tree, linking, start, node):
            continue
        if first_child(tree, node):
            height = push_children(tree, stack, height, node, lanes, start)
        elif not _turns_out_to_be_far(tree, linking, leaf, node):
            _link_pair(tree, linking, leaf, lanes, node)


@inlined
def _is_joined_to_all_near(tree: Tree, linking: _Linking, home: int, stack: Stack) -> bool:
    """Whether a tight node is in one set with every earlier leaf that its box is near.

    Its other leaves then have nothing left to link.
    """
    root = find(linking.parents, as_index(linking.representatives[home]))
    height = push_earlier_surroundings(tree, stack, home, _ONE_LANE, linking.limit, home)
    while height:
        height, node, _ = pop(stack, height)
        if not linking.cores[node] or not boxes_are_near(tree, home, node, linking.limit):
            continue
        representative = _representative(tree, linking, node)
        if representative != MIXED and find(linking.parents, representative) == root:
            continue
        if not first_child(tree, node):
            return False
        height = push_children(tree, stack, height, node, _ONE_LANE, start_of(tree, home))
    return True


@inlined
def _lanes_that_may_link(tree: Tree, linking: _Linking, leaf: int, lanes: Mask, node: int) -> Mask:
    representative = _representative(tree, linking, node)
    if representative != MIXED:
        lanes &= ~_lanes_in_set(tree, linking, leaf, find(linking.parents, representative))
    if lanes:
        lanes &= at_most(distances_to_box(tree, start_of(tree, leaf), node), spread(linking.limit))
    return lanes


@inlined
def _lanes_in_set(tree: Tree, linking: _Linking, leaf: int, root: int) -> Mask:
    """Another thread may join more to that set meanwhile, which only costs a needless test."""
    parents, start, lanes = linking.parents, start_of(tree, leaf), linking.cores[leaf]
    representative = as_index(linking.representatives[leaf])
    if representative != MIXED:
        return lanes if find(parents, representative) == root else 0
    found = 0
    while lanes:
        part = _part_of(parents, start, lowest_lane(lanes))
        found |= part * (find(parents, start + lowest_lane(lanes)) == root)
        lanes &= ~part
    if not linking.cores[leaf] & ~found:
        linking.representatives[leaf] = root
    return found


@inlined
def _part_of(parents: Parents, start: int, lane: int) -> Mask:
    """Lanes that are surely in one set with this one: itself, its children and its siblings."""
    parent = parents[np.uintp(start + lane)]
    return 1 << lane | equal_to(parents, start, start + lane) | equal_to(parents, start, parent)


@inlined
def _turns_out_to_be_far(tree: Tree, linking: _Linking, leaf: int, other: int) -> bool:
    """Tests a wide leaf's points against a tight leaf's box, and then against its ancestors'.

    A wide box may reach in where none of its points does, as on a ring around a dense spot. Each
    leaf of the spot would otherwise find that out for itself.
    """
    if _extent(tree, other) <= _MUCH_WIDER * _extent(tree, leaf) or _reaches(
        tree, linking, other, leaf
    ):
        return False
    node = as_index(ROOT)
    while _reaches(tree, linking, other, node):
        node = child_holding(tree, node, start_of(tree, leaf))
    linking.far_from[other] = node
    return True


@inlined
def _is_known_to_be_far(tree: Tree, linking: _Linking, start: int, node: int) -> bool:
    """A node takes what is known of both its children."""
    far_from, child = linking.far_from, first_child(tree, node)
    if not child or holds(tree, as_index(far_from[node]), start):
        return holds(tree, as_index(far_from[node]), start)
    one, other = as_index(far_from[child]), as_index(far_from[child + 1])
    if not (holds(tree, one, start) and holds(tree, other, start)):
        return False
    far_from[node] = max(one, other)  # the descendant
    return True


@inlined
def _reaches(tree: Tree, linking: _Linking, leaf: int, node: int) -> bool:
    distances = distances_to_box(tree, start_of(tree, leaf), node)
    return (linking.cores[leaf] & at_most(distances, spread(linking.limit))) != 0


@inlined
def _extent(tree: Tree, node: int) -> float:
    """On the last axis, which is never a group's."""
    return side_of(tree, node, len(tree.columns) - 1)


@inlined
def _representative(tree: Tree, linking: _Linking, node: int) -> int:
    """A node takes its representative from its children, once they are in one set."""
    representatives, child = linking.representatives, first_child(tree, node)
    if representatives[node] == MIXED and child:
        one = as_index(representatives[child if linking.cores[child] else child + 1])
        other = as_index(representatives[child + 1 if linking.cores[child + 1] else child])
        known = one != MIXED and other != MIXED
        if known and find(linking.parents, one) == find(linking.parents, other):
            representatives[node] = one
    return as_index(representatives[node])


@inlined
def _link_pair(tree: Tree, linking: _Linking, leaf: int, lanes: Mask, other: int) -> None:
    start = start_of(tree, leaf)
    while lanes:
        part = lanes & _part_of(linking.parents, start, lowest_lane(lanes))
        _link_part(tree, linking, start, part, other)
        lanes &= ~part


@inlined
def _link_part(tree: Tree, linking: _Linking, start: int, part: Mask, other: int) -> None:
    """Link some lanes that are in one set to another leaf."""
    parents, member, other_start = linking.parents, start + lowest_lane(part), start_of(tree, other)
    unjoined = linking.cores[other] & ~_lanes_in_set(tree, linking, other, find(parents, member))
    while part and unjoined:
        distances = distances_to_point(tree, other_start, start + lowest_lane(part))
        near, part = unjoined & at_most(distances, spread(linking.limit)), without_lowest(part)
        while near:
            union(parents, member, other_start + lowest_lane(near))
            unjoined &= ~_lanes_in_set(tree, linking, other, find(parents, member))
            near = without_lowest(near) & unjoined


@inlined
def _set_parent(parents: Parents, start: int, lanes: Mask, root: int) -> None:
    while lanes:
        parents[np.uintp(start + lowest_lane(lanes))] = root
        lanes = without_lowest(lanes)
