"""The exact kernel in many dimensions, where it is fed pairs of points and walks no tree."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons, union
from ..arrays.order import lexicographic_order
from ..index.borders import NOWHERE, Nearest
from ..machine.compiled import compiled, inlined
from ..slab import NOISE, Borders, LocalClusters, Slab
from .products import Pairs, PairSearch

# Pairs that may matter later are kept up to this many for each point. Beyond, they are found again.
KEPT_PER_POINT = 64


class _Graph(NamedTuple):
    points: NDArray[np.float64]
    limit: float
    is_core: NDArray[np.bool_]
    parents: Parents


class Contest(NamedTuple):
    """For the nearest core point. `nearest.distances` start out as each point's limit."""

    points: NDArray[np.float64]
    ranks: NDArray[np.intp]  # lexicographic, for ties
    limits: NDArray[np.float64]
    nearest: Nearest

    @classmethod
    def among(cls, points: NDArray[np.float64], limits: NDArray[np.float64]) -> "Contest":
        nearest = Nearest(np.full(len(points), NOWHERE, np.int32), limits.copy())
        return cls(points, np.argsort(lexicographic_order(points)), limits, nearest)


def cluster_by_pairs(slab: Slab) -> LocalClusters:
    points = np.ascontiguousarray(slab.points)
    search = PairSearch(points, slab.eps, slab.group_axes, slab.threads)
    graph = _Graph(points, slab.limit, np.zeros(len(points), np.bool_), singletons(len(points)))
    replay = _count(slab, graph, search)
    contest = Contest.among(points, np.broadcast_to(slab.limits, len(points)).copy())
    touching, lock = [np.empty((2, 0), np.intp)], threading.Lock()

    def settle(pairs: Pairs) -> None:
        _join_cores(graph, pairs)
        one, other = graph.is_core[pairs]
        offers = np.hstack([pairs[:, other & ~one], pairs[::-1, one & ~other]])
        with lock:
            within = compete(contest, offers)
            touching.append(
                offers[:, within & ~slab.owned[offers[0]] if slab.owned is not None else slice(0)]
            )

    replay(settle)
    return _local_clusters(graph, contest, np.hstack(touching))


def compete(contest: Contest, offers: Pairs) -> NDArray[np.bool_]:
    """Offer points core points, and say which of those are within both their limits."""
    within = np.empty(offers.shape[1], np.bool_)
    _compete(contest, np.ascontiguousarray(offers), within)
    return within


def _count(
    slab: Slab, graph: _Graph, search: PairSearch
) -> Callable[[Callable[[Pairs], None]], None]:
    """Find the core points, and return a way to go through the unsettled pairs again."""
    weights = np.ones(len(graph.points)) if slab.weights is None else slab.weights
    needed = (
        np.where(slab.owner_eps is None or slab.owner_eps == slab.eps, slab.min_pts, np.inf)
        - weights
    )
    graph.is_core[:] = needed <= 0
    kept: list[Pairs] = []
    room, lock = KEPT_PER_POINT * len(weights), threading.Lock()

    def count(pairs: Pairs) -> None:
        nonlocal room
        neighbours = pairs[:, : _keep_unsettled(graph, pairs)].copy()
        with lock:
            _add_weights(graph, neighbours, weights, needed)
            room -= neighbours.shape[1]
            if room >= 0 and neighbours.size:
                kept.append(neighbours)

    search.within(count)
    return (
        search.within
        if room < 0
        else lambda settle: settle(np.hstack([np.empty((2, 0), np.intp), *kept]))
    )


def _local_clusters(graph: _Graph, contest: Contest, touching: Pairs) -> LocalClusters:
    in_order = np.argsort(contest.ranks)
    cores, roots = in_order[graph.is_core[in_order]], graph.parents
    while (roots != (higher := roots[roots])).any():
        roots = higher
    _, firsts, components = np.unique(roots[cores], return_index=True, return_inverse=True)
    labels = np.full(len(graph.points), NOISE, np.int64)
    labels[cores] = np.argsort(np.argsort(firsts))[components]
    rows = np.flatnonzero(contest.nearest.anchors != NOWHERE)
    borders = Borders(rows, contest.nearest.anchors[rows], contest.nearest.distances[rows])
    labels[rows] = labels[borders.cores]
    contacts = np.column_stack([touching[0], labels[touching[1]]])
    return LocalClusters(
        labels, graph.is_core, graph.points[cores[np.sort(firsts)]], borders, contacts, 0
    )


@compiled
def _keep_unsettled(graph: _Graph, pairs: Pairs) -> int:
    """Join the pairs that are core already. Move other neighbours to the front, and count them."""
    count = 0
    for index in range(pairs.shape[1]):
        one, other = pairs[0, index], pairs[1, index]
        if graph.is_core[one] and graph.is_core[other]:
            _join_if_near(graph, one, other)
        elif _distance(graph.points, one, other, graph.limit) <= graph.limit:
            pairs[0, count], pairs[1, count] = one, other
            count += 1
    return count


@compiled
def _add_weights(graph: _Graph, pairs: Pairs, weights: NDArray, needed: NDArray) -> None:
    for index in range(pairs.shape[1]):
        for side in range(2):
            point = pairs[side, index]
            needed[point] -= weights[pairs[1 - side, index]]
            graph.is_core[point] = needed[point] <= 0


@compiled
def _join_cores(graph: _Graph, pairs: Pairs) -> None:
    for index in range(pairs.shape[1]):
        if graph.is_core[pairs[0, index]] and graph.is_core[pairs[1, index]]:
            _join_if_near(graph, pairs[0, index], pairs[1, index])


@compiled
def _compete(contest: Contest, offers: Pairs, within: NDArray) -> None:
    anchors, distances = contest.nearest
    for index in range(offers.shape[1]):
        point, core = offers[0, index], offers[1, index]
        limit = min(contest.limits[point], contest.limits[core])
        distance = _distance(contest.points, point, core, limit)
        within[index] = distance <= limit
        if not within[index] or distance > distances[point]:
            continue
        is_first = anchors[point] == NOWHERE or contest.ranks[core] < contest.ranks[anchors[point]]
        if distance < distances[point] or is_first:
            anchors[point], distances[point] = core, distance


@inlined
def _join_if_near(graph: _Graph, one: int, other: int) -> None:
    is_apart = find(graph.parents, one) != find(graph.parents, other)
    if is_apart and _distance(graph.points, one, other, graph.limit) <= graph.limit:
        union(graph.parents, one, other)


@inlined
def _distance(points: NDArray, one: int, other: int, limit: float) -> float:
    """Reduced and Euclidean, summed in the order that the tree's lanes sum it, up to the limit."""
    reduced = 0.0
    for axis in range(points.shape[1]):
        difference = points[one, axis] - points[other, axis]
        reduced += difference * difference
        if reduced > limit:
            break
    return reduced
