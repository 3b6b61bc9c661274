"""Single Parquet files: writing one from batches, and reading a footer on any file system."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .storage import Location

ROW_GROUP_ROWS, ROW_GROUP_BYTES = 1 << 20, 128 << 20
MAGIC = b"PAR1"
# A file ends with its footer, the footer's length, and the magic bytes.
AFTER_FOOTER = 4 + len(MAGIC)


def write_whole_file(
    path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], **options: Any
) -> int:
    """Returns the number of rows. The options are those of Arrow's writer."""
    # A task may run twice, or be killed, so a file gets its name only when it is whole.
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    with pq.ParquetWriter(unfinished, schema, **options) as writer:
        row_group, rows, size = [], 0, 0
        for batch in batches:
            row_group.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
            if rows >= ROW_GROUP_ROWS or size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(row_group), rows)
                row_group, rows, size = [], 0, 0
        if rows:
            writer.write_table(pa.Table.from_batches(row_group))
    unfinished.replace(path)
    return pq.read_metadata(path).num_rows


def footer_length(file: Location) -> int:
    return int.from_bytes(file.tail(AFTER_FOOTER)[:4], "little")


def read_footer(file: Location) -> pq.FileMetaData:
    return pq.read_metadata(pa.BufferReader(MAGIC + file.tail(footer_length(file) + AFTER_FOOTER)))
