"""The k-distance of a point is the Eps at which it would become core."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.building import build_tree
from ..index.distances import distance_between, distances_to_point
from ..index.norms import Norm, true_distances
from ..index.search import RangeSearch, masks_of, next_leaf, over_leaves
from ..index.tree import ROOT, Tree, start_of
from ..index.walk import Stack, push
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import WIDTH, at_most, lowest_lane, spread, without_lowest


class Neighbours(NamedTuple):
    """The nearest points found so far for each probe, as reduced distances."""

    heaps: NDArray[np.float64]  # probe, k; the largest first
    nearest_other: NDArray[np.float64]  # the smallest distance above zero

    @classmethod
    def none(cls, probes: int, k: int) -> Neighbours:
        return cls(np.full((probes, k), np.inf), np.full(probes, np.inf))

    def joined(self, other: Neighbours) -> Neighbours:
        both = np.sort(np.hstack([self.heaps, other.heaps]))
        heaps = both[:, self.heaps.shape[1] - 1 :: -1].copy()
        return Neighbours(heaps, np.minimum(self.nearest_other, other.nearest_other))

    def k_distances(self, norm: Norm) -> NDArray[np.float64]:
        """A point with k copies or more gets the distance to the next point instead of zero."""
        return true_distances(norm, np.maximum(self.heaps[:, 0], self.nearest_other))


def gather_neighbours(
    found: Neighbours, probes: NDArray, points: NDArray, copies: NDArray, norm: Norm, threads: int
) -> None:
    """Add one more part of the data to `found`. `copies` says how often each point occurs."""
    tree = build_tree(np.concatenate([probes, points]), norm, threads)
    weighted = np.concatenate([np.zeros(len(probes)), copies])
    gather_in_tree(found, tree, np.arange(len(probes)), weighted, threads)


def gather_in_tree(
    found: Neighbours, tree: Tree, probes: NDArray[np.intp], copies: NDArray, threads: int
) -> None:
    """`probes` are rising rows of the tree. A row without copies is nobody's neighbour."""
    is_probe, is_target = np.zeros(len(copies), np.bool_), copies > 0
    is_probe[probes] = True
    queries = masks_of(tree, is_probe[tree.rows])
    targets = masks_of(tree, is_target if is_target.all() else is_target[tree.rows])
    search, state = RangeSearch(queries, targets, np.empty(0)), _State(found, probes, copies)
    over_leaves(
        tree,
        threads,
        lambda leaves, stack: _gather(tree, search, state, leaves, stack, np.zeros(WIDTH)),
    )


class _State(NamedTuple):
    found: Neighbours
    probes: NDArray[np.intp]
    copies: NDArray[np.float64]  # by row


@compiled
def _gather(
    tree: Tree, search: RangeSearch, state: _State, leaves: NDArray, stack: Stack, limits: NDArray
) -> None:
    for leaf in leaves:
        start, lanes = start_of(tree, leaf), search.queries[leaf]
        height = push(stack, 0, ROOT, lanes)
        while lanes:
            lane, lanes = lowest_lane(lanes), without_lowest(lanes)
            limits[lane] = _limit(state.found, _probe_at(tree, state, start + lane))
        while height:
            height, other, lanes = next_leaf(tree, search, start, stack, height, limits)
            while lanes:
                lane, lanes = lowest_lane(lanes), without_lowest(lanes)
                limits[lane] = _take_from_leaf(tree, search, state, start + lane, other)


@inlined
def _take_from_leaf(
    tree: Tree, search: RangeSearch, state: _State, position: int, leaf: int
) -> float:
    found, probe, start = state.found, _probe_at(tree, state, position), start_of(tree, leaf)
    distances = distances_to_point(tree, start, position)
    lanes = search.targets[leaf] & at_most(distances, spread(_limit(found, probe)))
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        distance = distance_between(tree, start + lane, position)
        if 0 < distance < found.nearest_other[probe]:
            found.nearest_other[probe] = distance
        remaining = state.copies[tree.rows[start + lane]]
        while remaining and distance < found.heaps[probe, 0]:
            _replace_largest(found.heaps, probe, distance)
            remaining -= 1
    return _limit(found, probe)


@inlined
def _probe_at(tree: Tree, state: _State, position: int) -> int:
    return as_index(np.searchsorted(state.probes, as_index(tree.rows[position])))


@inlined
def _limit(found: Neighbours, probe: int) -> float:
    return max(found.heaps[probe, 0], found.nearest_other[probe])


@inlined
def _replace_largest(heaps: NDArray, probe: int, distance: float) -> None:
    hole, child = 0, 1
    while child < heaps.shape[1]:
        if child + 1 < heaps.shape[1] and heaps[probe, child + 1] > heaps[probe, child]:
            child += 1
        if heaps[probe, child] <= distance:
            break
        heaps[probe, hole] = heaps[probe, child]
        hole, child = child, 2 * child + 1
    heaps[probe, hole] = distance
