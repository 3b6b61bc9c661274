"""Where the neighbours of the points that are not core lie, as the count has found them.

Such a point has few neighbours, and the count has seen them all. With these lists the search for
its nearest core point need not walk the tree again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, inlined
from ..machine.lanes import WIDTH, Mask
from .tree import Tree
from .walk import Stack, pop, push

_ENTRIES_PER_LEAF, _SPARE_ENTRIES = WIDTH, 256


class NearNodes(NamedTuple):
    """For each leaf, a list of other nodes, each with the lanes that have a neighbour in it."""

    covered: NDArray[np.uint32]  # by leaf: the lanes for which its list is complete
    stops: NDArray[np.uint32]  # by leaf: where its list ends in `entries`
    lengths: NDArray[np.uint32]  # by leaf
    entries: Stack

    @classmethod
    def none(cls, nodes: int = 0) -> NearNodes:
        covered, stops, lengths = np.zeros((3, nodes), np.uint32)
        return cls(covered, stops, lengths, np.empty(0, np.int64))

    def with_room_for(self, leaves: int) -> NearNodes:
        """For one thread's run of leaves, whose lists it numbers from zero."""
        room = _ENTRIES_PER_LEAF * leaves + _SPARE_ENTRIES
        return self._replace(entries=np.empty(room, np.int64))

    def joined(self, tree: Tree, runs: list[Stack]) -> NearNodes:
        """From the entries of all the runs, in order."""
        self.stops[tree.leaves] = np.cumsum(self.lengths[tree.leaves])
        return self._replace(entries=np.concatenate(runs))


@inlined
def add_near_node(near: NearNodes, end: int, node: int, lanes: Mask) -> int:
    """Returns the list's new end. A list that has reached the end of the room is incomplete."""
    return push(near.entries, end, node, lanes) if end < len(near.entries) else end


@inlined
def close_list(near: NearNodes, leaf: int, begin: int, end: int, lanes: Mask) -> int:
    """Keep a leaf's list only for these lanes, and return its end."""
    if not lanes or end == len(near.entries):
        return begin
    kept = begin
    for place in range(begin, end):
        _, node, theirs = pop(near.entries, place + 1)
        kept = push(near.entries, kept, node, theirs & lanes)
    near.covered[leaf], near.lengths[leaf] = lanes, kept - begin
    return kept


@inlined
def covers(near: NearNodes, leaf: int, lanes: Mask) -> bool:
    return len(near.covered) > 0 and not lanes & ~as_index(near.covered[leaf])


@inlined
def push_near_nodes(near: NearNodes, stack: Stack, leaf: int, lanes: Mask, targets: NDArray) -> int:
    """Those that hold a target. The count met the nearest first, so they go on top."""
    height, stop = 0, as_index(near.stops[leaf])
    for top in range(stop, stop - as_index(near.lengths[leaf]), -1):
        _, node, theirs = pop(near.entries, top)
        height = push(stack, height, node, theirs & lanes if targets[np.uintp(node)] else 0)
    return height
