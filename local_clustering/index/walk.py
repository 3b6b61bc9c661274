"""The stack of a walk through the tree. All the points of one leaf walk together, a lane each.

An entry is a node and the lanes that must visit it. Testing every lane against a box is what a walk
spends its time on, so it starts from the nodes that a cheaper test of box against box leaves over.
"""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, inlined
from ..machine.lanes import WIDTH, Lanes, Mask, at_most, first_lanes
from .distances import boxes_are_near, distances_to_box, is_tight
from .tree import ROOT, Tree, child_holding, first_child, holds, start_of

Stack = NDArray[np.int64]

# Up to this many times a leaf's reduced diameter, a node is worth a test of each lane.
_NARROW = 2.5


def new_stack(tree: Tree) -> Stack:
    return np.empty(len(tree.nodes) + 2, np.int64)


@inlined
def push(stack: Stack, height: int, node: int, lanes: Mask) -> int:
    """Returns the new height. An entry without lanes is dropped."""
    stack[np.uintp(height)] = node << WIDTH | lanes
    return height + (lanes != 0)


@inlined
def pop(stack: Stack, height: int) -> tuple[int, int, Mask]:
    """The new height, the node on top, and the lanes that must visit it."""
    entry = stack[np.uintp(height - 1)]
    return height - 1, entry >> WIDTH, entry & first_lanes(WIDTH)


@inlined
def push_children(tree: Tree, stack: Stack, height: int, node: int, lanes: Mask, start: int) -> int:
    """The child nearer to position `start` goes on top, because searches stop early."""
    nearer = child_holding(tree, node, start)
    return push(stack, push(stack, height, _sibling(tree, node, nearer), lanes), nearer, lanes)


@inlined
def keep_near(tree: Tree, stack: Stack, bottom: int, height: int, start: int, limits: Lanes) -> int:
    """Above `bottom`, keep only the lanes that are near their node's box. Returns the height.

    In a loop of their own these tests overlap, where a branch after each would wait for it.
    """
    for place in range(bottom, height):
        _, node, lanes = pop(stack, place + 1)
        lanes &= at_most(distances_to_box(tree, start, node), limits)
        bottom = push(stack, bottom, node, lanes)
    return bottom


@inlined
def home_of(tree: Tree, leaf: int, limit: float, last: int) -> int:
    """The highest tight node that holds a leaf, or else the leaf. `last` is the previous leaf's."""
    if not is_tight(tree, leaf, limit):
        return leaf
    node, start = as_index(ROOT), start_of(tree, leaf)
    if holds(tree, last, start):
        return last
    while not is_tight(tree, node, limit):
        node = child_holding(tree, node, start)
    return node


@inlined
def push_surroundings(
    tree: Tree, stack: Stack, leaf: int, lanes: Mask, limit: float, home: int
) -> int:
    """Start a leaf's walk at nodes that hold all that is near it and outside `home`."""
    count = _list_siblings(tree, stack, leaf, limit, home, len(tree.rows))
    # A wider search would list many nodes that it never gets to, because it stops early.
    if limit <= tree.diameters[np.uintp(leaf)]:
        count = _split_wide_nodes(tree, stack, count, leaf, limit)
    return _as_entries(stack, count, lanes)


@inlined
def push_earlier_surroundings(
    tree: Tree, stack: Stack, leaf: int, lanes: Mask, limit: float, home: int
) -> int:
    """The same for the positions before the leaf, in nodes that are as large as can be."""
    count = _list_siblings(tree, stack, leaf, limit, home, start_of(tree, leaf))
    return _as_entries(stack, count, lanes)


@inlined
def _list_siblings(tree: Tree, nodes: Stack, leaf: int, limit: float, home: int, stop: int) -> int:
    """Those of `home` and its ancestors that begin before `stop` and are near the leaf."""
    node, start, count = as_index(ROOT), start_of(tree, leaf), 0
    while node != home:
        child = child_holding(tree, node, start)
        node, sibling = child, _sibling(tree, node, child)
        if start_of(tree, sibling) < stop:
            nodes[np.uintp(count)] = sibling
            count += boxes_are_near(tree, leaf, sibling, limit)
    return count


@inlined
def _split_wide_nodes(tree: Tree, nodes: Stack, count: int, leaf: int, limit: float) -> int:
    """Replace each with its narrow descendants near the leaf. The nearest stay about last.

    It goes breadth first and without a branch, since the processor could not predict one.
    """
    widest, place, kept = tree.diameters[np.uintp(leaf)] * _NARROW, 0, 0
    _reverse(nodes, count)
    while place < count:
        node = nodes[np.uintp(place)]
        child, is_near = first_child(tree, node), boxes_are_near(tree, leaf, node, limit)
        is_wide = (child != 0) & (tree.diameters[np.uintp(node)] > widest)
        nodes[np.uintp(kept)] = node
        nodes[np.uintp(count)], nodes[np.uintp(count + 1)] = child, child + 1
        kept += is_near & (not is_wide)
        count += 2 * (is_near & is_wide)
        place += 1
    _reverse(nodes, kept)
    return kept


@inlined
def _as_entries(nodes: Stack, count: int, lanes: Mask) -> int:
    height = 0
    for place in range(count):
        height = push(nodes, height, nodes[place], lanes)
    return height


@inlined
def _sibling(tree: Tree, parent: int, child: int) -> int:
    return 2 * first_child(tree, parent) + 1 - child


@inlined
def _reverse(nodes: Stack, count: int) -> None:
    for place in range(count // 2):
        other = np.uintp(count - 1 - place)
        nodes[place], nodes[other] = nodes[other], nodes[place]
