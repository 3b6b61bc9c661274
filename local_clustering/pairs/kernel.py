"""The exact kernel in many dimensions, where it is fed pairs of points and walks no tree.

The first pass counts neighbours, and joins the points that are known to be core by then. The second
pass has the final core flags, so it joins the remaining core points and finds the border points.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons, union
from ..index.borders import Nearest, keep_nearest
from ..machine.compiled import compiled, inlined
from ..slab import Slab
from .distances import distance_up_to, within_limits
from .products import Pairs, PairSearch

# The first pass keeps up to this many pairs for each point. With more, the second searches again.
KEPT_PER_POINT = 64

_NO_PAIRS = np.empty((2, 0), np.intp)


class CoreGraph(NamedTuple):
    points: NDArray[np.float64]
    limit: float
    is_core: NDArray[np.bool_]
    parents: Parents


def connect_by_pairs(slab: Slab) -> tuple[CoreGraph, Nearest, Pairs]:
    """The last result pairs each border point in the overlap with every core point in its reach."""
    points, count = np.ascontiguousarray(slab.points), len(slab.points)
    search = PairSearch(points, slab.eps, slab.group_axes, slab.threads)
    graph = CoreGraph(points, slab.limit, np.zeros(count, np.bool_), singletons(count))
    pending = _find_cores(slab, graph, search)
    limits, nearest = np.broadcast_to(slab.limits, count).copy(), Nearest.none(count)
    contacts, lock = [_NO_PAIRS], threading.Lock()

    def second_pass(pairs: Pairs) -> None:
        _join_cores(graph, pairs)
        candidates, distances = within_limits(points, _non_core_with_core(graph, pairs), limits)
        with lock:
            keep_nearest(nearest, candidates, distances, points)
            if slab.owned is not None:
                contacts.append(candidates[:, ~slab.owned[candidates[0]]])

    if pending is None:
        search.within(second_pass)
    else:
        second_pass(pending)
    return graph, nearest, np.hstack(contacts)


def _find_cores(slab: Slab, graph: CoreGraph, search: PairSearch) -> Pairs | None:
    """Set the core flags. Returns the neighbours not yet joined, or None if there are too many."""
    weights = np.ones(len(graph.points)) if slab.weights is None else slab.weights
    may_be_core = slab.owner_eps is None or slab.owner_eps == slab.eps
    needed = np.where(may_be_core, slab.min_pts, np.inf) - weights
    graph.is_core[:] = needed <= 0
    kept, room, lock = [_NO_PAIRS], KEPT_PER_POINT * len(weights), threading.Lock()

    def first_pass(pairs: Pairs) -> None:
        nonlocal room
        neighbours = pairs[:, : _join_or_keep(graph, pairs)].copy()
        with lock:
            _add_weights(graph, neighbours, weights, needed)
            room -= neighbours.shape[1]
            if room >= 0 and neighbours.size:
                kept.append(neighbours)

    search.within(first_pass)
    return np.hstack(kept) if room >= 0 else None


def _non_core_with_core(graph: CoreGraph, pairs: Pairs) -> Pairs:
    """The pairs with exactly one core point, which comes second."""
    one, other = graph.is_core[pairs]
    return np.hstack([pairs[:, other & ~one], pairs[::-1, one & ~other]])


@compiled
def _join_or_keep(graph: CoreGraph, pairs: Pairs) -> int:
    """Join the pairs that are core already. Move other neighbours to the front, and count them."""
    count = 0
    for index in range(pairs.shape[1]):
        one, other = pairs[0, index], pairs[1, index]
        if graph.is_core[one] and graph.is_core[other]:
            _join_if_near(graph, one, other)
        elif distance_up_to(graph.points, one, other, graph.limit) <= graph.limit:
            pairs[0, count], pairs[1, count] = one, other
            count += 1
    return count


@compiled
def _add_weights(graph: CoreGraph, pairs: Pairs, weights: NDArray, needed: NDArray) -> None:
    for index in range(pairs.shape[1]):
        for side in range(2):
            point = pairs[side, index]
            needed[point] -= weights[pairs[1 - side, index]]
            graph.is_core[point] = needed[point] <= 0


@compiled
def _join_cores(graph: CoreGraph, pairs: Pairs) -> None:
    for index in range(pairs.shape[1]):
        if graph.is_core[pairs[0, index]] and graph.is_core[pairs[1, index]]:
            _join_if_near(graph, pairs[0, index], pairs[1, index])


@inlined
def _join_if_near(graph: CoreGraph, one: int, other: int) -> None:
    is_apart = find(graph.parents, one) != find(graph.parents, other)
    if is_apart and distance_up_to(graph.points, one, other, graph.limit) <= graph.limit:
        union(graph.parents, one, other)
