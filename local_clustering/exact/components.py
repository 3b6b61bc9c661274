"""Joins all core points that lie within Eps of each other, skipping what is joined already."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons, union
from ..index.distances import distances_to_box, distances_to_point
from ..index.search import (
    Masks,
    Stack,
    enclosing_node,
    masks_of,
    over_leaves,
    pop,
    push_children,
    push_first,
)
from ..index.tree import HIGH, LOW, ROOT, Tree, first_child, size, start_of
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import Mask, at_most, equal_to, lowest_lane, spread, without_lowest

MIXED = _UNKNOWN = -1
_MUCH_WIDER = 8


class _Linking(NamedTuple):
    limit: float
    cores: Masks
    parents: Parents
    # By node: one of its core points once they are all in one set, and MIXED until then.
    representatives: NDArray[np.int32]
    # By node: another that is out of the reach of all its core points, or _UNKNOWN.
    far_from: NDArray[np.int32]


def connect_cores(tree: Tree, is_core: NDArray[np.bool_], limit: float, threads: int) -> Parents:
    linking = _Linking(
        limit=limit,
        cores=masks_of(tree, is_core),
        parents=singletons(len(is_core)),
        representatives=np.full(len(tree.nodes), MIXED, np.int32),
        far_from=np.full(len(tree.nodes), _UNKNOWN, np.int32),
    )
    over_leaves(tree, threads, lambda leaves, _: _link_within_leaves(tree, linking, leaves))
    over_leaves(tree, threads, lambda leaves, stack: _link_leaves(tree, linking, leaves, stack))
    return linking.parents


@compiled
def _link_within_leaves(tree: Tree, linking: _Linking, leaves: NDArray) -> None:
    for leaf in leaves:
        start, unreached = start_of(tree, leaf), linking.cores[leaf]
        while unreached:
            component = _flood_fill(tree, linking.limit, start, unreached)
            _set_parent(linking.parents, start, component, start + lowest_lane(component))
            if component == linking.cores[leaf]:
                linking.representatives[leaf] = start + lowest_lane(component)
            unreached &= ~component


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
    for leaf in leaves:
        if not linking.cores[leaf]:
            continue
        start = start_of(tree, leaf)
        _flatten(tree, linking, leaf)
        height = push_first(stack, enclosing_node(tree, leaf, linking.limit), linking.cores[leaf])
        while height:
            height, node, lanes = pop(stack, height)
            if start_of(tree, node) >= start or not linking.cores[node]:
                continue
            if start_of(tree, node) + size(tree, node) <= start:
                lanes = _lanes_that_may_link(tree, linking, start, lanes, node)
            if not lanes or _is_known_to_be_far(tree, linking, start, node):
                continue
            if first_child(tree, node):
                height = push_children(tree, stack, height, node, lanes, start)
            elif not _turns_out_to_be_far(tree, linking, leaf, node):
                _link_pair(tree, linking, leaf, lanes, node)


@inlined
def _lanes_that_may_link(tree: Tree, linking: _Linking, start: int, lanes: Mask, node: int) -> Mask:
    representative = _representative(tree, linking, node)
    if representative != MIXED:
        lanes &= ~equal_to(linking.parents, start, find(linking.parents, representative))
    if lanes:
        lanes &= at_most(distances_to_box(tree, start, node), spread(linking.limit))
    return lanes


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
        child = first_child(tree, node)
        node = child + (start_of(tree, leaf) >= start_of(tree, child + 1))
    linking.far_from[other] = node
    return True


@inlined
def _is_known_to_be_far(tree: Tree, linking: _Linking, start: int, node: int) -> bool:
    """A node takes what is known of both its children."""
    far_from, child = linking.far_from, first_child(tree, node)
    if not child or _holds(tree, as_index(far_from[node]), start):
        return _holds(tree, as_index(far_from[node]), start)
    one, other = as_index(far_from[child]), as_index(far_from[child + 1])
    if not (_holds(tree, one, start) and _holds(tree, other, start)):
        return False
    far_from[node] = max(one, other)  # the descendant
    return True


@inlined
def _holds(tree: Tree, node: int, position: int) -> bool:
    return node != _UNKNOWN and 0 <= position - start_of(tree, node) < size(tree, node)


@inlined
def _reaches(tree: Tree, linking: _Linking, leaf: int, node: int) -> bool:
    distances = distances_to_box(tree, start_of(tree, leaf), node)
    return (linking.cores[leaf] & at_most(distances, spread(linking.limit))) != 0


@inlined
def _extent(tree: Tree, node: int) -> float:
    """On the last axis, which is never a group's."""
    return (
        tree.boxes[node, HIGH, len(tree.columns) - 1] - tree.boxes[node, LOW, len(tree.columns) - 1]
    )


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
    parents, start, other_start = linking.parents, start_of(tree, leaf), start_of(tree, other)
    stale = True
    while lanes:
        if stale:
            _flatten(tree, linking, other)
        position = start + lowest_lane(lanes)
        lanes, parent = without_lowest(lanes), parents[position]
        unjoined = linking.cores[other] & ~equal_to(parents, other_start, parent)
        if unjoined:
            distances = distances_to_point(tree, other_start, position)
            unjoined &= at_most(distances, spread(linking.limit))
        else:
            lanes &= ~equal_to(parents, start, parent)
        stale = unjoined != 0
        while unjoined:
            neighbour = other_start + lowest_lane(unjoined)
            same_set = equal_to(parents, other_start, parents[neighbour])
            unjoined = without_lowest(unjoined) & ~same_set
            union(parents, position, neighbour)
        if stale:
            _flatten(tree, linking, leaf)


@inlined
def _flatten(tree: Tree, linking: _Linking, leaf: int) -> None:
    """Point a leaf's cores straight at their roots, so that one comparison finds a whole set."""
    parents, start, lanes = linking.parents, start_of(tree, leaf), linking.cores[leaf]
    root = MIXED
    while lanes:
        parent = as_index(parents[start + lowest_lane(lanes)])
        same_set = lanes & equal_to(parents, start, parent)
        root = find(parents, parent)
        if root != parent:
            _set_parent(parents, start, same_set, root)
        lanes = without_lowest(lanes) & ~same_set
    if not linking.cores[leaf] & ~equal_to(parents, start, root):
        linking.representatives[leaf] = root


@inlined
def _set_parent(parents: Parents, start: int, lanes: Mask, root: int) -> None:
    while lanes:
        parents[np.uintp(start + lowest_lane(lanes))] = root
        lanes = without_lowest(lanes)
