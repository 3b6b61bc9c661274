"""Reads parts of Parquet files with Arrow, bucket by bucket."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..engine.records import ArrowBatches
from ..points.fields import Field
from ..points.groups import whole_group_numbers
from ..points.numbers import times_as_seconds
from ..points.reader import BATCH_ROWS, KEY, PointReader
from .labels import LabelPartitioner
from .plain_parquet import Part

_BUCKETS_PER_PART = 256
_MOST_BATCH_BYTES = 16 << 20


@dataclass(frozen=True)
class ParquetParts:
    parts: tuple[Part, ...]
    columns: list[str]  # of the files
    fields: tuple[tuple[list[str], Field], ...]  # as `PointColumns.fields`
    group: str | None  # a column of whole numbers
    reader: PointReader
    partitioner: LabelPartitioner

    def scan(self, parts: Iterable[int]) -> ArrowBatches:
        needed = {self.columns[field.reference.place] for _, field in self.fields} | {self.group}
        for part in parts:
            for bucket, batch in self.read(part, sorted(filter(None, needed))):
                yield self.points(batch, bucket)

    def read(self, part: int, columns: list[str] | None) -> Iterator[tuple[int, pa.RecordBatch]]:
        """The part's rows in batches that each lie within one bucket."""
        batches = (batch for row_groups in self.parts[part] for batch in row_groups.read(columns))
        for block, batch in _in_blocks(batches):
            yield part + block % _BUCKETS_PER_PART * self._stride, batch

    def points(self, batch: pa.RecordBatch, bucket: int) -> pa.RecordBatch:
        """The columns that the reader expects."""
        arrays: dict[str, Any] = {KEY: np.full(len(batch), bucket, np.int32)}
        if self.group:
            numbers = whole_group_numbers(batch[self.group])
            arrays |= dict(zip(self.reader.group_columns, numbers, strict=True))
        for names, field in self.fields:
            values = field.stored_values(batch[self.columns[field.reference.place]])
            if field.decoder:
                arrays |= dict(zip(names, field.decoder.decode(values), strict=True))
            else:
                kind = self._arrow_type(names[0])
                arrays[names[0]] = times_as_seconds(values).cast(kind, safe=False)
        return pa.RecordBatch.from_pydict(arrays)

    def parts_of(self, buckets: NDArray[np.int32]) -> list[int]:
        return np.unique(buckets % self._stride).tolist()

    @property
    def _stride(self) -> int:
        """A multiple of the partitions, so that all the buckets of a part go to the same one."""
        partitions = self.partitioner.partitions
        return -(-len(self.parts) // partitions) * partitions

    def _arrow_type(self, ours: str) -> pa.DataType:
        if ours == KEY:
            return pa.int32()
        return pa.list_(pa.float64()) if ours == "x0" and self.reader.is_array else pa.float64()


def _in_blocks(batches: ArrowBatches) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Numbered blocks of BATCH_ROWS rows. A block of very wide rows comes in several batches."""
    waiting: list[pa.RecordBatch] = []
    position = size = 0
    for batch in batches:
        while len(batch):
            room = BATCH_ROWS - position % BATCH_ROWS
            waiting.append(batch[:room])
            position, size = position + len(waiting[-1]), size + waiting[-1].nbytes
            batch = batch[len(waiting[-1]) :]
            if position % BATCH_ROWS == 0 or size >= _MOST_BATCH_BYTES:
                yield (position - 1) // BATCH_ROWS, _concatenate(waiting)
                waiting, size = [], 0
    if waiting:
        yield (position - 1) // BATCH_ROWS, _concatenate(waiting)


def _concatenate(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    (whole,) = pa.Table.from_batches(batches).combine_chunks().to_batches()
    return whole
