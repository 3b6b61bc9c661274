"""Splits one node of the tree in two, on its widest axis."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    below,
    first_lanes,
    lane_count,
    lowest_lane,
    spread,
    without_lowest,
)
from .boxes import SAMPLE_SIZE, is_sampled, prepare_box, sample_value
from .tree import (
    CHILDREN,
    HIGH,
    LOW,
    START,
    STOP,
    Tree,
    bound,
    side_of,
    size,
    start_of,
    values_on,
)

SideBits = NDArray[np.int64]  # a bit for each point of a node: whether it is below the cut

_WORD = 2 * WIDTH
# A leaf costs as much half empty as full, so the cuts of small nodes are moved to fill the leaves.
_SMALL_NODE, _WANTED_LEAF, _MOST_MOVES = 8 * WIDTH, WIDTH - 2, 3


def new_side_bits(tree: Tree) -> SideBits:
    return np.empty(len(tree.rows) // _WORD + 1, np.int64)


@inlined
def split(tree: Tree, node: int, children: int, side_bits: SideBits) -> None:
    """The new nodes are `children` and the one after it."""
    start, count, axis = start_of(tree, node), size(tree, node), _widest_axis(tree, node)
    if side_of(tree, node, axis) == 0:
        # All the points are equal, so any split will do. This one makes full leaves.
        middle = start + max(WIDTH, count // (2 * WIDTH) * WIDTH)
    else:
        middle = start + _partition(tree, node, axis, _choose_cut(tree, node, axis), side_bits)
    tree.nodes[node, CHILDREN] = children
    tree.nodes[children, START], tree.nodes[children, STOP] = start, middle
    tree.nodes[children + 1, START], tree.nodes[children + 1, STOP] = middle, start + count
    for child in range(children, children + 2):
        prepare_box(tree, child)


@inlined
def _widest_axis(tree: Tree, node: int) -> int:
    widest, widest_side = 0, -1.0
    for axis in range(len(tree.columns)):
        side = side_of(tree, node, axis)
        if side > widest_side:
            widest, widest_side = axis, side
    return widest


@inlined
def _choose_cut(tree: Tree, node: int, axis: int) -> float:
    """A value above the box's low side and not above its high side.

    The middle keeps boxes square, but on a heavy tail it makes the tree deeper than the mean does.
    """
    low, high = bound(tree, node, LOW, axis), bound(tree, node, HIGH, axis)
    cut = (low + high) / 2
    if is_sampled(tree, node):
        cut = 0.0
        for index in range(SAMPLE_SIZE):
            cut += sample_value(tree, node, axis, index) / SAMPLE_SIZE
    elif size(tree, node) <= _SMALL_NODE:
        cut = _cut_for_full_leaves(tree, node, axis, cut)
    return cut if low < cut <= high else high


@inlined
def _cut_for_full_leaves(tree: Tree, node: int, axis: int, cut: float) -> float:
    """Moves the cut by interpolation, until each side fits its half of the leaves."""
    count = size(tree, node)
    leaves = 2 if count <= 2 * WIDTH else -(-count // _WANTED_LEAF)
    least, most = count - (leaves - leaves // 2) * WIDTH, leaves // 2 * WIDTH
    low, high = bound(tree, node, LOW, axis), bound(tree, node, HIGH, axis)
    below_low, below_high = 0, count
    for _ in range(_MOST_MOVES):
        found = 0
        for offset in range(0, count, WIDTH):
            found += lane_count(_lanes_below(tree, node, offset, axis, cut))
        if found < least:
            low, below_low = cut, found
        elif found > most:
            high, below_high = cut, found
        else:
            break
        cut = low + (high - low) * ((least + most) / 2 - below_low) / (below_high - below_low)
    return cut


@inlined
def _partition(tree: Tree, node: int, axis: int, cut: float, side_bits: SideBits) -> int:
    """Move the points below the cut to the front, and return how many they are."""
    start, words, count = start_of(tree, node), -(-size(tree, node) // _WORD), 0
    for word in range(words):
        bits = _lanes_below(tree, node, word * _WORD, axis, cut)
        if word * _WORD + WIDTH < size(tree, node):
            bits |= _lanes_below(tree, node, word * _WORD + WIDTH, axis, cut) << WIDTH
        side_bits[word] = bits
        count += lane_count(bits)
    front, front_misplaced = 0, ~side_bits[0]
    first = count // _WORD
    for back in range(first, words):
        back_misplaced = side_bits[np.uintp(back)] & -1 << (count % _WORD if back == first else 0)
        while back_misplaced:
            while not front_misplaced:
                front += 1
                front_misplaced = ~side_bits[np.uintp(front)]
            one = start + front * _WORD + lowest_lane(front_misplaced)
            _swap(tree, one, start + back * _WORD + lowest_lane(back_misplaced))
            front_misplaced = without_lowest(front_misplaced)
            back_misplaced = without_lowest(back_misplaced)
    return count


@inlined
def _lanes_below(tree: Tree, node: int, offset: int, axis: int, cut: float) -> Mask:
    """Of the node's points from that offset on."""
    values = values_on(tree, axis, start_of(tree, node) + offset)
    return below(values, spread(cut)) & first_lanes(size(tree, node) - offset)


@inlined
def _swap(tree: Tree, one: int, other: int) -> None:
    a, b = np.uintp(one), np.uintp(other)  # unsigned indices need no check for wrapping round
    tree.rows[a], tree.rows[b] = tree.rows[b], tree.rows[a]
    for axis in range(len(tree.columns)):
        tree.columns[axis, a], tree.columns[axis, b] = tree.columns[axis, b], tree.columns[axis, a]
