"""Spreads a slab that no cut can split over many tasks.

Its points are dealt into blocks, and each pair of blocks is a task that reports the neighbours that
it finds, by their fingerprints. The slab's own task then puts those together (`gathering.py`).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.records import in_single_precision
from ..engine.shuffle import Shuffle
from ..local_clustering.arrays.duplicates import distinct_rows
from ..partitioning.plan import Plan
from ..points.batch import PointBatch, concatenate
from ..points.fingerprints import fingerprints_of
from ..rows.access import RowAccess
from ..space import Space
from .ship import ship_partition


class BlockPair(NamedTuple):
    slab: int
    first: int
    second: int
    is_with_model: bool  # then the second is a block of a model's core points


class BlockShipment(NamedTuple):
    partition: int
    pair: BlockPair
    side: int
    batch: PointBatch


class Blocks(NamedTuple):
    """The distinct points of a task's one or two blocks."""

    pair: BlockPair
    values: NDArray  # the coordinates between the groups and the time; float32 if they fit that
    batch: PointBatch  # whose coordinates are only the groups and the time
    fingerprints: NDArray[np.int64]
    split: int | None  # where the second block begins


class BlocksSeen(NamedTuple):
    """Lets the slab's task check that these tasks had the points that it has."""

    partition: int
    checksum: int


@dataclass(frozen=True)
class Spread:
    blocks: Mapping[int, int]  # by slab, for those that are spread
    pairs_own: bool = True
    pairs_with_model: bool = False

    @cached_property
    def tasks(self) -> list[BlockPair]:
        tasks = []
        for slab, count in self.blocks.items():
            pairs = list(product(range(count), repeat=2))
            if self.pairs_with_model:
                tasks += [BlockPair(slab, one, other, True) for one, other in pairs]
            if self.pairs_own:
                # The tasks of one block are half as long, so they come last and fill the gaps.
                tasks += [BlockPair(slab, one, other, False) for one, other in pairs if one < other]
                tasks += [BlockPair(slab, one, one, False) for one in range(count)]
        return tasks

    def expected_checksum(self, slab: int, own: int, model: int) -> int:
        """Each point is in as many tasks of a kind as there are blocks."""
        kinds = self.pairs_own + self.pairs_with_model
        return self.blocks[slab] * (kinds * own + model) % 2**64

    def ship(self, access: RowAccess, space: Space, plan: Plan, is_model: bool) -> Shuffle[Any]:
        return access.scan(partial(self._deal, space, plan, is_model)).shuffle(BlockShipment)

    def find_pairs(
        self,
        shipped: Shuffle[Any],
        space: Space,
        search: Callable[[Blocks], Iterable[object]],
        kinds: tuple[type, ...],
    ) -> Shuffle[Any]:
        """The records of those kinds that `search` yields, on their way to the slabs."""
        return shipped.process(len(self.tasks), partial(_search, space, search)).shuffle(
            BlocksSeen, *kinds
        )

    def _deal(
        self, space: Space, plan: Plan, is_model: bool, batches: Iterator[PointBatch]
    ) -> Iterator[BlockShipment]:
        wanting = self._tasks_by_block(is_model)
        for slab, batch, _ in ship_partition(space, plan, batches):
            if slab not in self.blocks:
                continue
            # The high bits, since the sample is drawn by the low ones.
            blocks = (fingerprints_of(batch.coordinates) >> 32) % self.blocks[slab]
            for block in np.unique(blocks).tolist():
                theirs = batch.take(np.flatnonzero(blocks == block))
                for task, side in wanting[slab, block]:
                    yield BlockShipment(task, self.tasks[task], side, theirs)

    def _tasks_by_block(self, is_model: bool) -> dict[tuple[int, int], list[tuple[int, int]]]:
        wanting = defaultdict(list)
        for task, (slab, first, second, is_with_model) in enumerate(self.tasks):
            if not is_model:
                wanting[slab, first].append((task, 0))
            if is_with_model == is_model and (is_model or first != second):
                wanting[slab, second].append((task, 1))
        return wanting


def checksum_of(fingerprints: NDArray[np.int64], rows: NDArray[np.float64]) -> int:
    return int(fingerprints @ rows.astype(np.int64))


def _search(
    space: Space, search: Callable[[Blocks], Iterable[object]], shipments: Iterator[BlockShipment]
) -> Iterator[object]:
    sides: tuple[list[Any], list[Any]] = [], []
    for shipment in shipments:
        pair = shipment.pair
        sides[shipment.side].append(_narrowed(shipment.batch, space))
    if not any(sides):
        return
    has_both = all(sides) or (pair.first == pair.second and not pair.is_with_model)
    blocks = _joined(pair, *sides)
    del sides
    yield BlocksSeen(pair.slab, checksum_of(blocks.fingerprints, blocks.batch.rows_per_point))
    if has_both:
        blocks = _distinct(blocks)
        yield from search(blocks)


def _joined(pair: BlockPair, first: list[Any], second: list[Any]) -> Blocks:
    values, batches, fingerprints = zip(*first, *second, strict=True)
    split = sum(map(len, values[: len(first)])) if second else None
    return Blocks(
        pair, np.concatenate(values), concatenate(batches), np.concatenate(fingerprints), split
    )


def _narrowed(batch: PointBatch, space: Space) -> tuple[NDArray, PointBatch, NDArray[np.int64]]:
    values = batch.coordinates[:, space.place]
    single = in_single_precision(values)
    others = np.delete(batch.coordinates, space.place, axis=1)
    narrowest = values.copy() if single is None else single
    return narrowest, batch._replace(coordinates=others), fingerprints_of(batch.coordinates)


def _distinct(blocks: Blocks) -> Blocks:
    pair, values, batch, fingerprints, split = blocks
    sides = np.arange(batch.size) >= (split or batch.size)
    firsts, places = distinct_rows(np.column_stack([fingerprints, sides]))
    if len(firsts) == batch.size:
        return blocks
    split = split and int(np.searchsorted(firsts, split))
    return Blocks(pair, values[firsts], batch.merged(firsts, places), fingerprints[firsts], split)
