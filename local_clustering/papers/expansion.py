"""Grows clusters from seeds, querying a QR*-tree a frontier at a time.

A queried core point labels its neighbourhood and joins the core points in it, but only some of
those become seeds and are queried in their turn. Core flags come from the exact counting pass,
since a point that is never queried would not have one.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, singletons, union, union_pairs
from ..arrays.duplicates import distinct_rows
from ..arrays.order import lexicographic_order
from ..exact.density import find_densities
from ..exact.kernel import count_neighbours
from ..index.distances import distance_between
from ..index.norms import true_distance
from ..index.search import masks_of
from ..index.tree import Tree
from ..machine.compiled import compiled
from ..slab import Cores, Slab
from .qr_tree import QRTree

# Expansions start in lexicographic order. One runs at once for every this many core points, so that
# in a large slab of small clusters each call to the index still has many queries.
CORES_PER_START = 4096
PAIRS_PER_BATCH = 1 << 21
_NEVER = np.iinfo(np.int32).max


class State(NamedTuple):
    """The arrays are by rank: the lexicographic order of the distinct core points."""

    tree: Tree
    limit: float
    positions: NDArray[np.intp]
    parents: Parents
    labelled_at: NDArray[np.int32]  # the step, or _NEVER
    is_seed: NDArray[np.bool_]


class Neighbourhoods(NamedTuple):
    queries: NDArray[np.intp]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    ranks: NDArray[np.int64]
    distances: NDArray[np.float64]


# A rule marks seeds among the neighbours, and returns the new ones.
SeedRule = Callable[[State, Neighbourhoods, int], NDArray[np.int64]]


def expand(slab: Slab, seeds: SeedRule) -> Cores:
    (is_core, near_nodes), parents = count_neighbours(slab), singletons(len(slab.points))
    positions = _distinct_cores(slab, is_core, parents)
    labelled_at = np.full(len(positions), _NEVER, np.int32)
    is_seed = np.zeros(len(positions), np.bool_)
    state = State(slab.tree, slab.limit, positions, parents, labelled_at, is_seed)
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
    accepts_borders = np.zeros_like(is_core)
    accepts_borders[positions[is_seed]] = True
    return Cores(is_core, parents, accepts_borders, int(is_seed.sum()), near_nodes)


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

    def __init__(self, slab: Slab, state: State) -> None:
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

    def neighbourhoods(self, frontier: NDArray[np.int64]) -> Iterator[Neighbourhoods]:
        batches = np.cumsum(self._sizes[frontier]) // PAIRS_PER_BATCH
        for queries in np.split(frontier, np.flatnonzero(batches[1:] != batches[:-1]) + 1):
            ends = np.cumsum(self._sizes[queries])
            starts = ends - self._sizes[queries]
            found = Neighbourhoods(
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
    state: State, found: Neighbourhoods, queries: NDArray, counts: NDArray, hits: NDArray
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
                found.distances[found.stops[query]] = true_distance(state.tree.norm, reduced)
                found.stops[query] += 1
        start += counts[index]


@compiled
def _label(state: State, found: Neighbourhoods, step: int) -> None:
    for query in range(len(found.queries)):
        for pair in range(found.starts[query], found.stops[query]):
            rank = found.ranks[pair]
            state.labelled_at[rank] = min(state.labelled_at[rank], step)
            union(state.parents, state.positions[found.queries[query]], state.positions[rank])
