"""Parquet on a mounted file system, which Arrow reads and writes faster than Spark does."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS, BATCH_BYTES = 1 << 16, 16 << 20


class Piece(NamedTuple):
    """Row groups of one file, which are read and rewritten together."""

    position: int  # of its first row
    path: Path
    row_groups: range
    rows: int
    size: int  # in bytes, uncompressed

    def read(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        batch_rows = max(1, min(BATCH_ROWS, self.rows * BATCH_BYTES // max(self.size, 1)))
        with self.open() as file:
            yield from file.iter_batches(batch_rows, self.row_groups, columns, use_threads=False)

    def open(self) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.path, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20
        )
