"""What every task on a slab does, whether it clusters the points or predicts their clusters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.caches import Caches
from ..engine.shuffle import Checksum, Shuffle, Stage
from ..partitioning.plan import Plan
from ..points.batch import PointBatch, concatenate
from ..points.fingerprints import fingerprints_of
from ..rows.labels import Codes, LabelPartitioner
from ..space import Space
from .ship import ModelShipment, Shipment
from .totals import Totals, slab_checksums


class SlabPoints(NamedTuple):
    number: int
    batch: PointBatch
    points: NDArray[np.float64]  # the batch's coordinates, embedded
    roles: NDArray[np.int16]
    fingerprints: NDArray[np.int64]
    model: PointBatch | None  # the core points of a model that reach into the slab


class SlabLabels(NamedTuple):
    codes: Codes  # for every point; final only for those that no other slab sees
    details: Any = None  # for the driver
    records: tuple[object, ...] = ()  # for the merge


class SlabReport(NamedTuple):
    slab: int
    totals: Totals  # of the points that no other slab sees
    # Each shared point counts once for every other slab that sees it, and minus once in each of
    # those. The sum over all slabs is zero if they agree on what is in their overlaps.
    overlap_checksum: int
    details: Any


@dataclass(frozen=True)
class SlabTask(ABC):
    space: Space
    plan: Plan
    partitioner: LabelPartitioner
    threads: int | None

    @abstractmethod
    def label(self, slab: SlabPoints) -> SlabLabels:
        """For one or more points. The codes must not depend on their order."""

    def __call__(self, shipments: Iterator[Shipment | ModelShipment]) -> Iterator[object]:
        slab = self._unpack(list(shipments))
        if slab is None:
            yield Checksum(0)
            return
        batch, roles = slab.batch, slab.roles
        codes, details, records = self.label(slab) if batch.size else _NO_LABELS
        fingerprints, rows = slab.fingerprints, batch.rows_per_point
        checksum, overlap_checksum = slab_checksums(fingerprints, batch.keys, codes, rows, roles)
        is_final = roles == 0
        totals = Totals.of(fingerprints, codes, rows * is_final)._replace(missing=batch.missing)
        yield Checksum(checksum)
        yield SlabReport(slab.number, totals, overlap_checksum, details)
        yield from records
        yield from self.partitioner.split(batch.keys, fingerprints, codes, slab.number, is_final)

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


_NO_LABELS = SlabLabels(np.empty(0, np.int32))


def run_slabs(
    shipped: Shuffle[Any], task: SlabTask, caches: Caches
) -> tuple[Stage, list[SlabReport]]:
    """Each slab gets a Spark partition of its own. The reports come in order of slab."""
    stage, reports = shipped.process(task.plan.slab_count, task).keep(SlabReport, caches)
    return stage, sorted(reports, key=lambda report: report.slab)
