"""Goes through the tiles of points that lie near each other, and passes their likely pairs on."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from ..arrays.vectors import Vectors
from ..index.building import build_tree
from ..index.norms import EUCLIDEAN, LARGEST, SQUARES, Norm
from ..machine.threads import in_shares
from .gpu import Gpu, GpuProposer
from .products import CpuProposer, Pairs, Positions, Proposer, single_halves
from .projection import Projection

ORDERING_AXES = 12
# Beyond one unit, for the rounding of the projection.
_REACH = 1.02
_VALUES_AT_ONCE = 1 << 17
# Pairs that need no measuring are left out of a tile if they are at least this share of it.
_WORTH_SKIPPING = 0.3

_Flags = NDArray[np.bool_]


class Consumer(Protocol):
    """Several threads call it at once."""

    def consume(self, pairs: Pairs) -> None:
        """It may overwrite them."""

    def settled(
        self, ones: NDArray[np.int32], others: NDArray[np.int32]
    ) -> tuple[_Flags, _Flags] | None:
        """Some of each, such that no pair of those could tell it anything new."""


class _Side(NamedTuple):
    """Tiles of consecutive positions, with their boxes."""

    tiles: list[slice]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class PairSearch:
    """Among all the points, or between those before `split` and the others."""

    def __init__(
        self,
        vectors: Vectors,
        eps: float,
        norm: Norm,
        threads: int,
        gpu: Gpu | None = None,
        split: int | None = None,
        planned_points: int | None = None,
    ) -> None:
        self._vectors, self._norm, self._threads = vectors, norm, threads
        self._gpu = gpu if norm.kind == SQUARES else None
        with _blas().limit(limits=threads):
            self._projection = self._choose_projection(eps, planned_points or len(vectors))
        with _blas().limit(limits=1):
            places = self._ordering_places()
        ends = [0, len(vectors)] if split is None else [0, split, len(vectors)]
        self._rows = np.empty(len(vectors), np.int32)  # by position
        self._sides = [self._side(places, start, stop) for start, stop in pairwise(ends)]

    def run(self, consumer: Consumer) -> None:
        """Pass on each pair that may be neighbours once, with its end on the first side first."""
        waiting, lock = self._tile_pairs(), threading.Lock()

        def next_tiles() -> tuple[slice, slice] | None:
            with lock:
                return next(waiting, None)

        def work(_: slice) -> None:
            nonlocal waiting
            try:
                proposer = self._new_proposer()
                while tiles := next_tiles():
                    self._search_tiles(proposer, *tiles, consumer)
            finally:
                waiting = iter(())  # so that Ctrl-C stops the other threads too

        threads = 1 if self._gpu else self._threads
        with _blas().limit(limits=1):
            self._factors  # noqa: B018 (before the threads need it)
            in_shares(work, threads, threads)

    def _tile_pairs(self) -> Iterator[tuple[slice, slice]]:
        """Close tiles first, because points that are core early need fewer measurements later."""
        ones, others = self._sides[0], self._sides[-1]
        for firsts, seconds in self._near_tiles():
            for first, second in zip(firsts.tolist(), seconds.tolist(), strict=True):
                yield ones.tiles[first], others.tiles[second]

    def count_tile_pairs(self) -> int:
        return sum(len(firsts) for firsts, _ in self._near_tiles())

    def time_tile_pair(self) -> float:
        """The seconds that one thread takes to propose the pairs of two tiles."""
        seconds, (one, other) = [], self._sides[0].tiles[:2]
        with _blas().limit(limits=1):
            proposer = self._new_proposer()
            for _ in range(3):
                started = time.perf_counter()
                list(proposer.pairs(one, other, False))
                seconds.append(time.perf_counter() - started)
        return min(seconds)

    def _near_tiles(self) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        ones, others = self._sides[0], self._sides[-1]
        for firsts, seconds in self._diagonals():
            gaps = np.maximum(
                others.low[seconds] - ones.high[firsts], ones.low[firsts] - others.high[seconds]
            )
            near = self._are_in_reach(np.maximum(gaps, 0))
            yield firsts[near], seconds[near]

    def _diagonals(self) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        count, other_count = len(self._sides[0].tiles), len(self._sides[-1].tiles)
        firsts = np.arange(count)
        if len(self._sides) == 1:
            yield from ((firsts[apart:], firsts[: count - apart]) for apart in range(count))
            return
        for step in range(other_count):
            apart = (step + 1) // 2 * (1 if step % 2 else -1)
            yield firsts, (firsts * other_count // max(count, 1) + apart) % other_count

    def _are_in_reach(self, gaps: NDArray[np.float64]) -> _Flags:
        if self._norm.within:
            gaps[gaps[:, -1] <= _REACH, -1] = 0
        if self._norm.kind == LARGEST:
            return gaps.max(axis=1) <= _REACH
        return np.einsum("ij,ij->i", gaps, gaps) <= _REACH**2

    def _search_tiles(
        self, proposer: Proposer, ones: slice, others: slice, consumer: Consumer
    ) -> None:
        parts: list[tuple[Positions, Positions]] = [(ones, others)]
        settled = None if ones == others else consumer.settled(self._rows[ones], self._rows[others])
        if (
            settled
            and math.prod(np.count_nonzero(each) / len(each) for each in settled) >= _WORTH_SKIPPING
        ):
            parts = [
                (ones.start + np.flatnonzero(~settled[0]), others),
                (
                    ones.start + np.flatnonzero(settled[0]),
                    others.start + np.flatnonzero(~settled[1]),
                ),
            ]
            parts = [part for part in parts if all(len(self._rows[side]) for side in part)]
        for left, right in parts:
            for pairs in proposer.pairs(left, right, ones == others):
                self._pass_on(pairs, consumer)

    def _pass_on(self, pairs: Pairs, consumer: Consumer) -> None:
        """One thread drives a GPU, so there the measuring is shared out."""
        threads = self._threads if self._gpu else 1
        in_shares(lambda share: consumer.consume(pairs[share]), len(pairs), threads, 1 << 12)

    def _choose_projection(self, eps: float, count: int) -> Projection:
        if self._norm.kind == SQUARES:
            return Projection.quickest(self._vectors, eps, count)
        return Projection.plain(self._vectors, eps)

    def _ordering_places(self) -> NDArray[np.float64]:
        """The groups, some projected axes and the time. Neighbours are a unit apart at most."""
        stored, basis = self._vectors.stored, self._projection.basis
        leading = replace(
            self._projection, basis=None if basis is None else basis[:, :ORDERING_AXES].copy()
        )
        first, width = stored.groups.shape[1], min(leading.width, ORDERING_AXES)
        places = np.empty((len(self._vectors), first + width + stored.times.shape[1]))
        places[:, :first] = stored.groups
        if self._norm.within:
            times = stored.times - stored.times.min()
            places[:, -1:] = times / max(self._norm.within, times.max() * 1e-12)
        self._fill(places[:, first : first + width], leading, np.arange(len(places)))
        return places

    def _side(self, places: NDArray[np.float64], start: int, stop: int) -> _Side:
        """In an order that keeps each tile's box small."""
        if start == stop:
            return _Side([], places[:0], places[:0])
        order = start + build_tree(places[start:stop], EUCLIDEAN, self._threads).rows
        self._rows[start:stop] = order
        size = self._gpu.tile if self._gpu else CpuProposer.TILE
        tiles = [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
        ordered, firsts = places[order], np.arange(0, stop - start, size)
        return _Side(
            tiles, np.minimum.reduceat(ordered, firsts), np.maximum.reduceat(ordered, firsts)
        )

    @cached_property
    def _factors(self) -> NDArray[np.float32]:
        """Products say nothing of the other norms. With no axes, they propose every pair."""
        width = self._projection.width if self._norm.kind == SQUARES else 0
        factors = np.empty((len(self._rows), width), np.float32)
        if width:
            self._fill(factors, self._projection, self._rows)
        return factors

    @cached_property
    def _halves(self) -> NDArray[np.float32]:
        return single_halves(self._factors)

    def _new_proposer(self) -> Proposer:
        return (
            GpuProposer(self._factors, self._rows, self._gpu)
            if self._gpu
            else CpuProposer(self._factors, self._halves, self._rows)
        )

    def _fill(self, target: NDArray, projection: Projection, rows: NDArray[np.integer]) -> None:
        step = max(64, _VALUES_AT_ONCE // self._vectors.stored.dimensions)

        def fill(share: slice) -> None:
            for first in range(share.start, share.stop, step):
                some = slice(first, min(first + step, share.stop))
                target[some] = projection.of(self._vectors, rows[some])[:, : target.shape[1]]

        in_shares(fill, len(rows), self._threads, step)


@cache
def _blas() -> ThreadpoolController:
    """Finding the library takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")
