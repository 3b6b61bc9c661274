"""Range searches on the tree: which points ask, which may be found, and the leaves to look in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    Mask,
    first_lanes,
    largest,
    load,
    lowest_lane,
    spread,
    where,
    without_lowest,
)
from ..machine.threads import in_shares
from .near_nodes import NearNodes, covers, push_near_nodes
from .tree import Tree, first_child, size, start_of
from .walk import Stack, keep_near, new_stack, pop, push, push_children, push_surroundings

Masks = NDArray  # by node: a bit for each chosen point of a leaf; nonzero if a subtree has any

LEAVES_PER_SHARE = 64


class RangeSearch(NamedTuple):
    """Each query point looks for the target points within its limit."""

    queries: Masks
    targets: Masks
    limits: NDArray[np.float64]  # reduced; by position, or one for all
    near_nodes: NearNodes = NearNodes.none()  # found with limits that are no smaller


def over_leaves[Result](
    tree: Tree, threads: int, work: Callable[[NDArray[np.intp], Stack], Result]
) -> list[Result]:
    """Call `work` with runs of leaves, each with a stack of its own."""
    return in_shares(
        lambda share: work(tree.leaves[share], new_stack(tree)),
        len(tree.leaves),
        threads,
        LEAVES_PER_SHARE,
    )


def masks_of(tree: Tree, chosen: NDArray[np.bool_]) -> Masks:
    """Flags by position, as masks by node."""
    masks = np.empty(len(tree.nodes) + 1, np.int64)  # a lone root reads its missing children too
    bits = np.concatenate([np.packbits(chosen, bitorder="little"), np.zeros(8, np.uint8)])
    _fill_masks(tree, bits, masks)
    return masks


@compiled
def _fill_masks(tree: Tree, bits: NDArray[np.uint8], masks: Masks) -> None:
    """It computes both kinds of mask for each node, since a branch could not be predicted."""
    for node in range(len(tree.nodes) - 1, -1, -1):
        child, start, window = first_child(tree, node), start_of(tree, node), 0
        for byte in range(8):
            window |= as_index(bits[np.uintp((start >> 3) + byte)]) << 8 * byte
        of_leaf = window >> (start & 7) & first_lanes(size(tree, node))
        of_children = masks[np.uintp(child)] | masks[np.uintp(child + 1)]
        masks[np.uintp(node)] = of_children * (child != 0) | of_leaf * (child == 0)


@inlined
def copy_limits(tree: Tree, search: RangeSearch, leaf: int, limits: NDArray) -> None:
    """Those of a leaf's queries, by lane."""
    lanes = search.queries[leaf]
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        limits[lane] = search.limits[start_of(tree, leaf) + lane if len(search.limits) > 1 else 0]


@inlined
def begin_walk(tree: Tree, search: RangeSearch, leaf: int, stack: Stack, limits: NDArray) -> int:
    """Start the walk of a leaf's queries through the other leaves, and return the height."""
    lanes = search.queries[leaf]
    if covers(search.near_nodes, leaf, lanes):
        return push_near_nodes(search.near_nodes, stack, leaf, lanes, search.targets)
    farthest = largest(where(lanes, load(limits, 0), spread(0.0)))
    height = push_surroundings(tree, stack, leaf, lanes, farthest, leaf)
    return _keep_near_targets(tree, search, stack, 0, height, start_of(tree, leaf), limits)


@inlined
def next_leaf(
    tree: Tree, search: RangeSearch, start: int, stack: Stack, height: int, limits: NDArray
) -> tuple[int, int, Mask]:
    """Walk on to a leaf with targets. Returns the height, the leaf, and the lanes near it."""
    while height:
        height, node, lanes = pop(stack, height)
        if not first_child(tree, node):
            return height, node, lanes
        above = push_children(tree, stack, height, node, lanes, start)
        height = _keep_near_targets(tree, search, stack, height, above, start, limits)
    return 0, 0, 0


@inlined
def _keep_near_targets(
    tree: Tree,
    search: RangeSearch,
    stack: Stack,
    bottom: int,
    height: int,
    start: int,
    limits: NDArray,
) -> int:
    kept = bottom
    for place in range(bottom, height):
        _, node, lanes = pop(stack, place + 1)
        kept = push(stack, kept, node, lanes if search.targets[np.uintp(node)] else 0)
    return keep_near(tree, stack, bottom, kept, start, load(limits, 0))
