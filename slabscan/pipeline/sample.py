"""The sample that the driver plans from.

A row is drawn by its fingerprint, so the sample depends on the data alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..engine.records import in_single_precision
from ..local_clustering.arrays.order import lexicographic_order
from ..points.batch import PointBatch, concatenate
from ..rows.access import BLOCK_ROWS, RowAccess
from ..space import Space

LEAST_POINTS = 50_000
ROWS_PER_POINT = 5_000
MOST_VALUES = 4_000_000
# A much repeated point that happens to be drawn must not look like a dense spot that no task holds.
MOST_WORK = 500_000


@dataclass(frozen=True)
class Sample:
    points: NDArray[np.float64]  # embedded, in lexicographic order
    copies: NDArray[np.float64]
    work: NDArray[np.float64]  # how many shipped points each one stands for
    one_in: int  # so many distinct points of the data for each of these
    is_single_precision: bool = False  # whether float32 holds its coordinates

    @property
    def is_everything(self) -> bool:
        return self.one_in == 1

    def moved(self, old: Space, new: Space) -> Sample:
        """To a space that differs only in the factor on its time."""
        if not (old.time and new.time):
            return self
        times = self.points[:, -1] * (new.time.factor / old.time.factor)
        return replace(self, points=np.column_stack([self.points[:, :-1], times]))

    def joined(self, other: Sample) -> Sample:
        """For planning only, since the points lose their order."""
        return Sample(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.copies, other.copies]),
            np.concatenate([self.work, other.work]),
            max(self.one_in, other.one_in),
            self.is_single_precision and other.is_single_precision,
        )


def draw_sample(access: RowAccess, space: Space, slabs: int | None = None) -> Sample:
    wanted = max(LEAST_POINTS, access.rows // ROWS_PER_POINT, 200 * (slabs or 0))
    wanted = min(wanted, MOST_VALUES // access.reader.dimensions)
    one_in = max(1, access.rows // wanted)
    drawn = _draw(access, one_in)
    while one_in > 1 and drawn.size < wanted // 16:
        # Duplicates have left few distinct points, so a larger share of them is needed.
        one_in = max(1, one_in * max(drawn.size, 8) // wanted)
        drawn = _draw(access, one_in)
    points = space.embed(drawn.coordinates)
    order = lexicographic_order(points)
    copies = drawn.rows_per_point[order]
    # Many copies of a point travel as one point for each block.
    blocks = math.ceil(access.rows / min(access.reader.batch_rows, BLOCK_ROWS))
    shipped = np.minimum(copies, blocks)
    work = np.maximum(shipped, np.minimum(shipped * one_in, MOST_WORK))
    is_single = in_single_precision(drawn.coordinates[:, space.place]) is not None
    return Sample(points[order], copies, work, one_in, is_single)


def _draw(access: RowAccess, one_in: int) -> PointBatch:
    nothing = PointBatch.empty(access.reader.space.group_axes + access.reader.dimensions)
    return _distinct([nothing, *access.scan(_distinct_in_partition, one_in).collect(PointBatch)])


def _distinct_in_partition(batches: Iterator[PointBatch]) -> list[PointBatch]:
    waiting: list[PointBatch] = []
    for batch in batches:
        waiting.append(batch)
        if len(waiting) > 64:
            waiting = [_distinct(waiting)]
    return [_distinct(waiting)] if waiting else []


def _distinct(batches: list[PointBatch]) -> PointBatch:
    whole = concatenate([batch._replace(weights=None) for batch in batches])
    return whole._replace(keys=np.zeros_like(whole.keys)).without_duplicates()
