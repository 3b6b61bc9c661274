"""The steps of a range search. All the points of one leaf walk the tree together, a lane each."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import WIDTH, Mask, at_most, first_lanes, load, lowest_lane, without_lowest
from ..machine.threads import in_shares
from .distances import distances_to_box
from .norms import accumulate_scalar
from .tree import HIGH, LOW, ROOT, Tree, first_child, size, start_of

Result = TypeVar("Result")
Stack = NDArray[np.int64]
Masks = NDArray  # by node: a bit for each chosen point of a leaf; nonzero if a subtree has any

LEAVES_PER_SHARE = 64


class RangeSearch(NamedTuple):
    """Each query point looks for the target points within its limit."""

    queries: Masks
    targets: Masks
    limits: NDArray[np.float64]  # reduced; by position, or one for all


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
    return np.empty(len(tree.nodes) // 2 + 2, np.int64)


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
        if accumulate_scalar(tree.norm, 0.0, margin) <= limit:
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
    """The new height, the node on top, and the lanes that must visit it."""
    entry = stack[np.uintp(height - 1)]
    return height - 1, entry >> WIDTH, entry & first_lanes(WIDTH)


@inlined
def begin_walk(tree: Tree, search: RangeSearch, leaf: int, stack: Stack, limits: NDArray) -> int:
    """Start the walk of a leaf's queries, copy their limits by lane, and return the height."""
    lanes, farthest = search.queries[leaf], 0.0
    if not lanes:
        return 0
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        limits[lane] = search.limits[start_of(tree, leaf) + lane if len(search.limits) > 1 else 0]
        farthest = max(farthest, limits[lane])
    return push_first(stack, enclosing_node(tree, leaf, farthest), search.queries[leaf])


@inlined
def next_leaf(
    tree: Tree, search: RangeSearch, start: int, stack: Stack, height: int, limits: NDArray
) -> tuple[int, int, Mask]:
    """Walk on to a leaf with targets. Returns the height, the leaf, and the lanes near it."""
    while height:
        height, node, lanes = pop(stack, height)
        if not search.targets[node]:
            continue
        lanes &= at_most(distances_to_box(tree, start, node), load(limits, 0))
        if lanes and not first_child(tree, node):
            return height, node, lanes
        if lanes:
            height = push_children(tree, stack, height, node, lanes, start)
    return 0, 0, 0
