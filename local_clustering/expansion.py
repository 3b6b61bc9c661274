"""The `ring` and `representatives` kernels: one expansion on a QR*-tree, with two seed rules.

A queried core point labels its neighbourhood and joins the core points in it, but only some of
those become seeds and are queried in their turn. Core flags come from the exact counting pass,
since a point that is never queried would not have one.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiled import compiled, inlined
from .density import find_densities
from .disjoint_sets import Parents, singletons, union, union_pairs
from .duplicates import distinct_rows
from .exact import core_flags
from .norms import EUCLIDEAN
from .order import lexicographic_order
from .qr_tree import QRTree
from .search import distance_between, masks_of
from .slab import Cores, Slab
from .tree import Tree

RING_START = 0.6  # in Eps
# Expansions start in lexicographic order, one at a time for each this many core points, so that
# a large slab of small clusters still has frontiers worth a call.
CORES_PER_START = 4096
PAIRS_PER_BATCH = 1 << 21
_NEVER = np.iinfo(np.int32).max


class _State(NamedTuple):
    """The arrays are by rank: the lexicographic order of the distinct core points."""

    tree: Tree
    limit: float
    positions: NDArray[np.intp]
    parents: Parents
    labelled_at: NDArray[np.int32]  # the step, or _NEVER
    is_seed: NDArray[np.bool_]


class _Neighbourhoods(NamedTuple):
    queries: NDArray[np.intp]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    ranks: NDArray[np.int64]
    distances: NDArray[np.float64]


# A rule marks seeds among the neighbours, and returns those that were none before.
SeedRule = Callable[[_State, _Neighbourhoods, int], NDArray[np.int64]]


def ring(slab: Slab) -> Cores:
    """Seeds are the still unlabelled neighbours from 0.6 Eps to Eps away."""

    def seeds(state: _State, found: _Neighbourhoods, step: int) -> NDArray[np.int64]:
        new = np.empty_like(found.ranks)
        return new[: _ring_seeds(state, found, step, RING_START * slab.eps, new)]

    return _expand(slab, seeds)


def representatives(slab: Slab) -> Cores:
    """Seeds are up to 2d core neighbours that lie far from the point and from each other."""
    most = 2 * (slab.points.shape[1] - slab.group_axes)

    def seeds(state: _State, found: _Neighbourhoods, step: int) -> NDArray[np.int64]:
        new = np.empty_like(found.ranks)
        return new[: _representative_seeds(state, found, most, new)]

    return _expand(slab, seeds)


def _expand(slab: Slab, seeds: SeedRule) -> Cores:
    is_core, parents = core_flags(slab), singletons(len(slab.points))
    positions = _distinct_cores(slab, is_core, parents)
    labelled_at, is_seed = (
        np.full(len(positions), _NEVER, np.int32),
        np.zeros(len(positions), np.bool_),
    )
    state = _State(slab.tree, slab.limit, positions, parents, labelled_at, is_seed)
    search, step = _Search(slab, state), 0
    for frontier in _starts(labelled_at):
        is_seed[frontier] = True
        while len(frontier):
            step += 1
            new_seeds = []
            for found in search.neighbourhoods(frontier):
                _label(state, found, step)
                new_seeds.append(seeds(state, found, step).copy())
            frontier = np.concatenate(new_seeds)
    anchors = np.zeros_like(is_core)
    anchors[positions[is_seed]] = True
    return Cores(is_core, parents, anchors, queries=int(is_seed.sum()))


def _distinct_cores(slab: Slab, is_core: NDArray[np.bool_], parents: Parents) -> NDArray[np.intp]:
    """Their positions by rank. Copies are joined to them here, and never queried or listed."""
    cores = np.flatnonzero(is_core)
    points = slab.points[slab.tree.rows[cores]]
    firsts, places = distinct_rows(points + 0.0)
    union_pairs(parents, cores, cores[firsts][places])
    return cores[firsts][lexicographic_order(points[firsts])]


def _starts(labelled_at: NDArray[np.int32]) -> Iterator[NDArray[np.int64]]:
    """The smallest core points that the expansions so far have not reached."""
    ranks = np.empty(max(1, len(labelled_at) // CORES_PER_START), np.int64)
    first = 0
    while count := _next_unlabelled(labelled_at, first, ranks):
        first = int(ranks[count - 1]) + 1
        yield ranks[:count].copy()


class _Search:
    """Whole neighbourhoods from the QR*-tree, a bounded number of pairs at a time."""

    def __init__(self, slab: Slab, state: _State) -> None:
        self._state, self._eps = state, slab.eps
        self._points = slab.points[slab.tree.rows[state.positions]]
        self._index = QRTree(self._points)
        is_indexed = np.zeros(slab.tree.columns.shape[1], np.bool_)
        is_indexed[state.positions] = True
        sizes = find_densities(
            slab.tree,
            is_indexed.astype(np.float64),
            masks_of(slab.tree, is_indexed),
            slab.limit,
            slab.threads,
        )
        self._sizes = sizes[state.positions].astype(np.int64)

    def neighbourhoods(self, frontier: NDArray[np.int64]) -> Iterator[_Neighbourhoods]:
        batches = np.cumsum(self._sizes[frontier]) // PAIRS_PER_BATCH
        for queries in np.split(frontier, np.flatnonzero(batches[1:] != batches[:-1]) + 1):
            ends = np.cumsum(self._sizes[queries])
            starts = ends - self._sizes[queries]
            found = _Neighbourhoods(
                queries, starts, starts.copy(), np.empty(ends[-1], np.int64), np.empty(ends[-1])
            )
            for hits in self._index.search(self._points[queries], self._eps):
                _keep_neighbours(self._state, found, *hits)
            yield found


@compiled
def _next_unlabelled(labelled_at: NDArray, first: int, ranks: NDArray) -> int:
    count = 0
    for rank in range(first, len(labelled_at)):
        if labelled_at[rank] == _NEVER:
            ranks[count] = rank
            count += 1
            if count == len(ranks):
                break
    return count


@compiled
def _keep_neighbours(
    state: _State, found: _Neighbourhoods, queries: NDArray, counts: NDArray, hits: NDArray
) -> None:
    """Of the points in each query's box, those within Eps."""
    start = 0
    for index in range(len(queries)):
        query = queries[index]
        position = state.positions[found.queries[query]]
        for hit in range(start, start + counts[index]):
            reduced = distance_between(state.tree, position, state.positions[hits[hit]])
            if reduced <= state.limit:
                found.ranks[found.stops[query]] = hits[hit]
                found.distances[found.stops[query]] = _true_distance(state.tree, reduced)
                found.stops[query] += 1
        start += counts[index]


@compiled
def _label(state: _State, found: _Neighbourhoods, step: int) -> None:
    for query in range(len(found.queries)):
        for pair in range(found.starts[query], found.stops[query]):
            rank = found.ranks[pair]
            state.labelled_at[rank] = min(state.labelled_at[rank], step)
            union(state.parents, state.positions[found.queries[query]], state.positions[rank])


@compiled
def _ring_seeds(
    state: _State, found: _Neighbourhoods, step: int, inner: float, new: NDArray
) -> int:
    count = 0
    for pair in range(len(found.ranks)):
        if found.distances[pair] >= inner and state.labelled_at[found.ranks[pair]] == step:
            count = _add_seed(state, found.ranks[pair], new, count)
    return count


@compiled
def _representative_seeds(state: _State, found: _Neighbourhoods, most: int, new: NDArray) -> int:
    """Uses up the distances, which become each candidate's sum of distances to those chosen."""
    count = 0
    for query in range(len(found.queries)):
        start, stop = found.starts[query], found.stops[query]
        for pair in range(start, stop):
            if found.ranks[pair] == found.queries[query]:
                found.distances[pair] = -np.inf
        for turn in range(min(most, stop - start - 1)):
            chosen = _farthest(found, start, stop)
            count = _add_seed(state, found.ranks[chosen], new, count)
            found.distances[chosen] = -np.inf
            for pair in range(start, stop):
                so_far = found.distances[pair] if turn else min(found.distances[pair], 0.0)
                one, other = (
                    state.positions[found.ranks[chosen]],
                    state.positions[found.ranks[pair]],
                )
                found.distances[pair] = so_far + _true_distance(
                    state.tree, distance_between(state.tree, one, other)
                )
    return count


@inlined
def _farthest(found: _Neighbourhoods, start: int, stop: int) -> int:
    best = start
    for pair in range(start + 1, stop):
        is_tied = found.distances[pair] == found.distances[best]
        if found.distances[pair] > found.distances[best] or (
            is_tied and found.ranks[pair] < found.ranks[best]
        ):
            best = pair
    return best


@inlined
def _add_seed(state: _State, rank: int, new: NDArray, count: int) -> int:
    if state.is_seed[rank]:
        return count
    state.is_seed[rank], new[count] = True, rank
    return count + 1


@inlined
def _true_distance(tree: Tree, reduced: float) -> float:
    return np.sqrt(reduced) if tree.norm == EUCLIDEAN else reduced
