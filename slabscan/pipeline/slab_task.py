"""What every task on a slab does, whether it clusters the points or predicts their clusters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.caches import Caches
from ..engine.failures import CHANGED_INPUT
from ..engine.shuffle import Checksum, Shuffle, Stage
from ..errors import InputError
from ..local_clustering.arrays.vectors import Points
from ..partitioning.plan import Plan
from ..points.batch import PointBatch, concatenate
from ..points.fingerprints import fingerprints_of
from ..rows.labels import Codes, LabelPartitioner
from ..space import Space
from .blocks import Blocks, Spread
from .curve import Curve
from .gathering import FoundCandidates, FoundGraph, Gathered
from .ship import OVERLAP, ModelShipment, Shipment
from .totals import Totals, slab_checksums

EVERY_LAYER = -1
_NOTHING_SPREAD = Spread({})


@dataclass(frozen=True)
class SlabPoints:
    number: int
    batch: PointBatch
    points: Points  # the batch's coordinates, embedded
    roles: NDArray[np.int16]
    fingerprints: NDArray[np.int64]
    model: PointBatch | None  # the core points of a model that reach into the slab
    gathered: Gathered | None = None  # if the slab is spread

    @cached_property
    def rows(self) -> NDArray[np.float64]:
        """By point, how many rows it stands for."""
        return self.batch.rows_per_point

    @cached_property
    def final_rows(self) -> NDArray[np.float64]:
        """The same, but none for a point that another slab sees too."""
        return self.rows * (self.roles == 0)

    def checksums(self, codes: Codes) -> tuple[int, int]:
        return slab_checksums(self.fingerprints, self.batch.keys, codes, self.rows, self.roles)


class SlabLabels(NamedTuple):
    """One layer."""

    codes: Codes  # for every point; final only for those that no other slab sees
    details: Any = None  # for the driver
    records: tuple[object, ...] = ()  # for the merge


class SlabCounts(NamedTuple):
    """For the summary and the report."""

    rows: int  # that the slab owns
    overlap: int  # rows
    seconds: float
    queries: int = 0
    curve: Curve | None = None

    @classmethod
    def of(cls, slab: SlabPoints, seconds: float) -> SlabCounts:
        overlap = int(slab.rows[slab.roles == OVERLAP].sum())
        return cls(int(slab.rows.sum()) - overlap, overlap, seconds)


class SlabReport(NamedTuple):
    slab: int
    totals: Totals  # of the points that no other slab sees
    # Each shared point counts once for every other slab that sees it, and minus once in each of
    # those. The sum over all slabs is zero if they agree on what is in their overlaps.
    overlap_checksum: int
    details: Any
    layer: int = 0


@dataclass(frozen=True)
class SlabTask(ABC):
    space: Space
    plan: Plan
    partitioner: LabelPartitioner
    threads: int | None
    _: KW_ONLY
    spread: Spread = _NOTHING_SPREAD
    device: str | None = None

    def search_blocks(self, blocks: Blocks) -> Iterator[FoundGraph | FoundCandidates]:
        """In a task on a pair of a spread slab's blocks."""
        raise NotImplementedError

    @abstractmethod
    def process(self, slab: SlabPoints) -> Iterator[object]:
        """For one or more points. A `Checksum` comes first, and a `SlabReport` for each layer."""

    def __call__(self, records: Iterator[Any]) -> Iterator[object]:
        first, slab = next(records, None), None
        if first and first.partition in self.spread.blocks:
            slab = self._gather(first.partition, chain([first], records))
        elif first:
            slab = self._unpack([first, *records])
        if slab and slab.batch.size:
            yield from self.process(slab)
            return
        yield Checksum(0)
        if slab:
            yield SlabReport(slab.number, Totals(missing=slab.batch.missing), 0, None, EVERY_LAYER)

    def _gather(self, number: int, records: Iterator[Any]) -> SlabPoints:
        width = self.space.group_axes + len(self.space.names_with_time)
        found = Gathered(number, records, self.spread, width)
        points = self.space.vectors(found.batch.coordinates)
        return SlabPoints(
            number, found.batch, points, found.roles, found.fingerprints, found.model, found
        )

    def _unpack(self, shipments: list[Shipment | ModelShipment]) -> SlabPoints | None:
        own = [each for each in shipments if isinstance(each, Shipment)]
        model = [each.batch for each in shipments if isinstance(each, ModelShipment)]
        if not own:
            return None
        batch = concatenate([each.batch for each in own])
        return SlabPoints(
            number=own[0].partition,
            batch=batch,
            points=self.space.embed(batch.coordinates),
            roles=np.concatenate([each.roles for each in own]),
            fingerprints=fingerprints_of(batch.coordinates),
            model=concatenate(model) if model else None,
        )


@dataclass(frozen=True)
class LabellingTask(SlabTask):
    """It labels its points at once."""

    @abstractmethod
    def label(self, slab: SlabPoints) -> list[SlabLabels]:
        """The codes must not depend on the order of the points."""

    def process(self, slab: SlabPoints) -> Iterator[object]:
        layers, batch, is_final = self.label(slab), slab.batch, slab.roles == 0
        checksums = [slab.checksums(layer.codes) for layer in layers]
        yield Checksum(hash(tuple(checksum for checksum, _ in checksums)))
        for number, (codes, details, records) in enumerate(layers):
            totals = Totals.of(slab.fingerprints, codes, slab.final_rows)._replace(
                missing=batch.missing
            )
            yield SlabReport(slab.number, totals, checksums[0][1], details, number)
            yield from records
        codes = np.column_stack([layer.codes for layer in layers])
        yield from self.partitioner.split(
            batch.keys, slab.fingerprints, codes, slab.number, is_final
        )


def run_slabs(
    shipped: Shuffle[Any], task: SlabTask, caches: Caches
) -> tuple[Stage, list[SlabReport]]:
    """Each slab gets a Spark partition of its own. The reports come in order of slab."""
    stage, reports = shipped.process(task.plan.slab_count, task).keep(SlabReport, caches)
    # They can disagree if Spark had to read part of the input twice, and it gave other rows.
    if sum(report.overlap_checksum for report in of_layer(reports, 0)) % 2**64:
        raise InputError(CHANGED_INPUT)
    return stage, sorted(reports, key=lambda report: report.slab)


def of_layer(reports: list[Any], layer: int) -> list[Any]:
    return [report for report in reports if report.layer in (layer, EVERY_LAYER)]
