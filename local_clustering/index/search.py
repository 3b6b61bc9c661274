"""The steps of a range search. All the points of one leaf walk the tree together, a lane each."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Lanes,
    Mask,
    absolute,
    first,
    first_lanes,
    larger,
    load,
    smaller,
    spread,
)
from ..machine.threads import in_shares
from .norms import accumulate
from .tree import HIGH, LOW, ROOT, Tree, first_child, size, start_of

Result = TypeVar("Result")
Stack = NDArray[np.int64]
Masks = NDArray  # by node: the chosen lanes of a leaf, nonzero above any chosen lane

LEAVES_PER_SHARE = 64


def over_leaves(
    tree: Tree, threads: int, work: Callable[[NDArray[np.intp], Stack], Result]
) -> list[Result]:
    """Call `work` with runs of leaves, each with a stack of its own."""
    return in_shares(
        lambda share: work(tree.leaves[share], new_stack(tree)),
        len(tree.leaves),
        threads,
        LEAVES_PER_SHARE,
    )


def new_stack(tree: Tree) -> Stack:
    return np.empty(len(tree.leaves) + 1, np.int64)


def masks_of(tree: Tree, chosen: NDArray[np.bool_]) -> Masks:
    """Flags by position, as masks by node."""
    masks = np.empty(len(tree.nodes), np.int64)
    bits = np.concatenate([np.packbits(chosen, bitorder="little"), np.zeros(8, np.uint8)])
    _fill_masks(tree, bits, masks)
    return masks


@compiled
def _fill_masks(tree: Tree, bits: NDArray[np.uint8], masks: Masks) -> None:
    for node in range(len(masks) - 1, -1, -1):
        child = first_child(tree, node)
        if child:
            masks[node] = masks[child] | masks[child + 1]
            continue
        start, window = start_of(tree, node), 0
        for byte in range(WIDTH // 8 + 1):
            window |= np.int64(bits[start // 8 + byte]) << 8 * byte  # type: ignore[assignment]
        masks[node] = window >> start % 8 & first_lanes(size(tree, node))


@inlined
def push_first(stack: Stack, node: int, lanes: Mask) -> int:
    """Start a walk at a node for some lanes of a leaf, and return the stack's height."""
    stack[0] = node << WIDTH | lanes
    return 1 if lanes else 0


@inlined
def enclosing_node(tree: Tree, leaf: int, limit: float) -> int:
    """A low node that holds every point within the limit of a leaf, for a walk to start at."""
    node = as_index(ROOT)
    while first_child(tree, node):
        child = first_child(tree, node)
        child += start_of(tree, leaf) >= start_of(tree, child + 1)
        margin = np.inf
        for axis in range(len(tree.columns)):
            below = tree.boxes[leaf, LOW, axis] - tree.boxes[child, LOW, axis]
            margin = min(
                margin, below, tree.boxes[child, HIGH, axis] - tree.boxes[leaf, HIGH, axis]
            )
        if first(accumulate(tree.norm, spread(0.0), spread(margin))) <= limit:
            break
        node = child
    return node


@inlined
def push_children(tree: Tree, stack: Stack, height: int, node: int, lanes: Mask, start: int) -> int:
    """The child nearer to position `start` goes on top, because searches stop early."""
    child = first_child(tree, node)
    second_is_nearer = start >= start_of(tree, child + 1)
    stack[height] = (child + 1 - second_is_nearer) << WIDTH | lanes
    stack[height + 1] = (child + second_is_nearer) << WIDTH | lanes
    return height + 2


@inlined
def pop(stack: Stack, height: int) -> tuple[int, int, Mask]:
    """The new height, the node on top, and the lanes that still seek it."""
    entry = stack[np.uintp(height - 1)]
    return height - 1, entry >> WIDTH, entry & first_lanes(WIDTH)


@inlined
def distances_to_point(tree: Tree, start: int, position: int) -> Lanes:
    """Reduced distances from the lanes that begin at `start` to one point."""
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        point = spread(tree.columns[axis, np.uintp(position)])
        reduced = accumulate(tree.norm, reduced, values - point)
    return reduced


@inlined
def distance_between(tree: Tree, one: int, other: int) -> float:
    """Reduced. The compiler drops the lanes that are not used."""
    return first(distances_to_point(tree, one, other))


@inlined
def distances_to_box(tree: Tree, start: int, node: int) -> Lanes:
    """Reduced distances to the nearest place in a node's box."""
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
        reduced = accumulate(tree.norm, reduced, values - smaller(larger(values, low), high))
    return reduced


@inlined
def distances_to_far_corner(tree: Tree, start: int, node: int) -> Lanes:
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
        reduced = accumulate(tree.norm, reduced, larger(absolute(values - low), high - values))
    return reduced


@inlined
def precedes(tree: Tree, one: int, other: int) -> bool:
    """Whether one point is lexicographically smaller than another."""
    for axis in range(len(tree.columns)):
        if tree.columns[axis, one] != tree.columns[axis, other]:
            return tree.columns[axis, one] < tree.columns[axis, other]
    return False
