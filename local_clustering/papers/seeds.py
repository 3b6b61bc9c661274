"""The `ring` and `representatives` kernels: two rules for the seeds of one expansion."""

import numpy as np
from numpy.typing import NDArray

from ..index.distances import distance_between
from ..index.norms import true_distance
from ..machine.compiled import compiled, inlined
from ..slab import Cores, Slab
from .expansion import Neighbourhoods, State, expand

RING_START = 0.6  # in Eps


def ring(slab: Slab) -> Cores:
    """Seeds are the still unlabelled neighbours from 0.6 Eps to Eps away."""

    def seeds(state: State, found: Neighbourhoods, step: int) -> NDArray[np.int64]:
        new = np.empty_like(found.ranks)
        return new[: _ring_seeds(state, found, step, RING_START * slab.eps, new)]

    return expand(slab, seeds)


def representatives(slab: Slab) -> Cores:
    """Seeds are up to 2d core neighbours that lie far from the point and from each other."""
    most = 2 * (slab.points.shape[1] - slab.group_axes)

    def seeds(state: State, found: Neighbourhoods, step: int) -> NDArray[np.int64]:
        new = np.empty_like(found.ranks)
        return new[: _representative_seeds(state, found, most, new)]

    return expand(slab, seeds)


@compiled
def _ring_seeds(state: State, found: Neighbourhoods, step: int, inner: float, new: NDArray) -> int:
    count = 0
    for pair in range(len(found.ranks)):
        if found.distances[pair] >= inner and state.labelled_at[found.ranks[pair]] == step:
            count = _add_seed(state, found.ranks[pair], new, count)
    return count


@compiled
def _representative_seeds(state: State, found: Neighbourhoods, most: int, new: NDArray) -> int:
    """Overwrites `found.distances` with each candidate's sum of distances to the chosen seeds."""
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
            _add_distances(state, found, start, stop, chosen, turn == 0)
    return count


@inlined
def _add_distances(
    state: State, found: Neighbourhoods, start: int, stop: int, chosen: int, is_first: bool
) -> None:
    """The first seed's distances replace those to the query. Excluded points stay at -inf."""
    seed = state.positions[found.ranks[chosen]]
    for pair in range(start, stop):
        so_far = min(found.distances[pair], 0.0) if is_first else found.distances[pair]
        reduced = distance_between(state.tree, seed, state.positions[found.ranks[pair]])
        found.distances[pair] = so_far + true_distance(state.tree.norm, reduced)


@inlined
def _farthest(found: Neighbourhoods, start: int, stop: int) -> int:
    best = start
    for pair in range(start + 1, stop):
        is_tied = found.distances[pair] == found.distances[best]
        if found.distances[pair] > found.distances[best] or (
            is_tied and found.ranks[pair] < found.ranks[best]
        ):
            best = pair
    return best


@inlined
def _add_seed(state: State, rank: int, new: NDArray, count: int) -> int:
    if state.is_seed[rank]:
        return count
    state.is_seed[rank], new[count] = True, rank
    return count + 1
