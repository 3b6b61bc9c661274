"""The exact kernel in many dimensions, where it is fed pairs of points and walks no tree."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.borders import Nearest
from ..slab import Slab
from .graph import CoreGraph
from .nearest import NearestCores
from .products import Pairs
from .search import PairSearch

# Up to this many pairs are kept for each point. With more, they are found a second time.
KEPT_PER_POINT = 64


class PartialGraph(NamedTuple):
    """All that matters of some of a slab's pairs. Several such make up the whole graph."""

    cores: NDArray[np.integer]  # points that these pairs alone make core
    forest: Pairs  # joins those as these pairs do
    neighbours: Pairs  # the pairs of neighbours that have any other point


class Connected(NamedTuple):
    graph: CoreGraph
    nearest: Nearest
    contacts: Pairs  # each border point in the overlap, with every core point in its reach


def search_of(slab: Slab, split: int | None = None) -> PairSearch:
    return PairSearch(slab.vectors, slab.eps, slab.norm, slab.threads, slab.gpu, split)


def connect_by_pairs(slab: Slab, search: PairSearch) -> Connected:
    graph = CoreGraph(slab, KEPT_PER_POINT * len(slab.points))
    search.run(graph)
    kept = graph.finish_counting()
    borders = _Borders(slab, graph, are_measured=kept is not None)
    if kept is None:
        search.run(borders)
    return borders.finish(kept or ())


def partial_graph(slab: Slab, split: int | None) -> PartialGraph:
    """Of the pairs among all the points, or between those before `split` and the others."""
    graph = CoreGraph(slab)
    search_of(slab, split).run(graph)
    neighbours = [graph.join(pairs, are_measured=True) for pairs in graph.finish_counting() or ()]
    return PartialGraph(np.flatnonzero(graph.is_core), graph.forest(), np.concatenate(neighbours))


def connect_parts(slab: Slab, parts: Callable[[], Iterable[PartialGraph]]) -> Connected:
    """The parts are gone through twice, so that they need not all be in memory."""
    graph = CoreGraph(slab, most_kept=0)
    for part in parts():
        graph.add_cores(part.cores)
        graph.join(part.forest, are_measured=True)
        graph.consume(part.neighbours, are_measured=True)
    graph.finish_counting()
    return _Borders(slab, graph, are_measured=True).finish(part.neighbours for part in parts())


class _Borders:
    """With the final core flags, it joins the remaining core points and finds the border points."""

    def __init__(self, slab: Slab, graph: CoreGraph, are_measured: bool) -> None:
        self._graph, self._is_core, self._owned = graph, graph.is_core, slab.owned
        self._nearest = NearestCores(slab.vectors, slab.norm, slab.limits)
        self._are_measured = are_measured
        self._contacts = [np.empty((0, 2), np.int32)]
        self.settled = graph.settled

    def consume(self, pairs: Pairs) -> None:
        pairs = self._graph.join(pairs, self._are_measured)
        one, other = self._is_core[pairs].T
        with_core = np.concatenate([pairs[other], pairs[one, ::-1]])
        self._nearest.consume(with_core)
        if self._owned is not None:
            self._contacts.append(
                self._nearest.within_limits(with_core[~self._owned[with_core[:, 0]]])
            )

    def finish(self, last_pairs: Iterable[Pairs]) -> Connected:
        for pairs in last_pairs:
            self.consume(pairs)
        return Connected(self._graph, self._nearest.found, np.concatenate(self._contacts))
