"""The task that gets the labels of some parts of Parquet files, and writes those parts anew."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..engine.failures import CHANGED_INPUT, HASH_COLLISION
from ..errors import InputError, SlabscanError
from ..local_clustering.arrays.duplicates import distinct_rows
from ..points.fingerprints import fingerprints_of
from .arrow_reading import ParquetParts
from .labels import Buckets, Codes, LabelColumn, Labels, layers_in
from .parquet_writer import write_parquet


class WrittenPart(NamedTuple):
    part: int
    rows: int


@dataclass(frozen=True)
class RewriteTask:
    files: ParquetParts
    final_codes: Callable[[Labels], Codes]
    columns: dict[str, LabelColumn]
    geo: dict[str, Any] | None
    directory: Path

    def __call__(self, labels: Iterator[Labels]) -> list[WrittenPart]:
        buckets = self.files.partitioner.gather(labels, self.final_codes)
        return [self.write(part, buckets) for part in self.files.parts_of(buckets.numbers)]

    def write(self, part: int, buckets: Buckets) -> WrittenPart:
        for row_groups in self.files.parts[part]:
            row_groups.verify_checksums()
        batches = (
            batch.columns + self._label_arrays(batch, bucket, buckets)
            for bucket, batch in self.files.read(part, None)
        )
        like = self.files.parts[part][0]
        return WrittenPart(
            part, write_parquet(batches, like, self.columns, self.geo, self.path(part))
        )

    def path(self, part: int) -> Path:
        return self.directory / f"part-{part:05}.snappy.parquet"

    def _label_arrays(self, batch: pa.RecordBatch, bucket: int, buckets: Buckets) -> list[pa.Array]:
        points = pa.Table.from_batches([self.files.points(batch, bucket)])
        coordinates, usable = self.files.reader.coordinates(points)
        codes = np.zeros((len(batch), layers_in(self.columns)), np.int32)
        is_missing = np.ones(len(batch), np.bool_)
        codes[usable] = _look_up(fingerprints_of(coordinates), bucket, buckets)
        is_missing[usable] = False
        mask = is_missing if len(coordinates) < len(batch) else None
        return [
            pa.array(column.from_codes(codes[:, column.layer]), column.arrow_type, mask)
            for column in self.columns.values()
        ]


def _look_up(wanted: NDArray[np.int64], bucket: int, buckets: Buckets) -> Codes:
    start, stop = buckets.offsets[np.searchsorted(buckets.numbers, [bucket, bucket + 1])]
    known, codes = buckets.fingerprints[start:stop], buckets.codes[start:stop]
    firsts, places = distinct_rows(np.concatenate([known, wanted])[:, None])
    if len(firsts) and firsts[-1] >= len(known):
        raise InputError(CHANGED_INPUT)
    found = codes.take(firsts.take(places), axis=0)
    if not np.array_equal(found[: len(known)], codes):
        raise SlabscanError(HASH_COLLISION)
    return found[len(known) :]
