"""Writes Parquet rows back with further columns, so that Spark reads the old ones as it did."""

import json
import uuid
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import StructField

from .labels import LabelColumn
from .plain_parquet import PART_BYTES, PART_ROWS, SPARK_SCHEMA, SPARK_VERSION
from .row_groups import RowGroupRange


def write_parquet(
    batches: Iterable[list[pa.Array]],
    like: RowGroupRange,
    columns: dict[str, LabelColumn],
    path: Path,
) -> int:
    """Each batch has the columns of `like` and then the new ones. Returns the number of rows."""
    with like.open() as file:
        schema = _labelled_schema(file, columns)
        repetitive = _repetitive_columns(file.metadata.row_group(like.row_groups[0]))
    # A task may run twice, or be killed, so a file gets its name only when it is whole.
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    with pq.ParquetWriter(unfinished, schema, use_dictionary=[*repetitive, *columns]) as writer:
        row_group, rows, size = [], 0, 0
        for arrays in batches:
            row_group.append(pa.RecordBatch.from_arrays(arrays, schema=schema))
            rows, size = rows + len(arrays[0]), size + row_group[-1].nbytes
            if rows >= PART_ROWS or size >= 2 * PART_BYTES:
                writer.write_table(pa.Table.from_batches(row_group))
                row_group, rows, size = [], 0, 0
        if row_group:
            writer.write_table(pa.Table.from_batches(row_group))
    unfinished.replace(path)
    return pq.read_metadata(path).num_rows


def _repetitive_columns(row_group: pq.RowGroupMetaData) -> list[str]:
    """Trying a dictionary on all-different numbers takes a third of the writer's time."""
    chunks = map(row_group.column, range(row_group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        or chunk.total_uncompressed_size < 4 * chunk.num_values
    ]


def _labelled_schema(file: pq.ParquetFile, columns: dict[str, LabelColumn]) -> pa.Schema:
    """Keeps Spark's own note of the schema, which is what tells an ML vector from a struct."""
    leaves = [file.schema.column(index) for index in range(len(file.schema))]
    instants = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}
    fields = [
        field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field
        for field in file.schema_arrow
    ]
    fields += [pa.field(name, column.arrow_type) for name, column in columns.items()]
    notes = file.metadata.metadata or {}
    if SPARK_SCHEMA not in notes:
        return pa.schema(fields)
    noted = json.loads(notes[SPARK_SCHEMA])
    noted["fields"] += [
        StructField(name, column.spark_type).jsonValue() for name, column in columns.items()
    ]
    # Without the version, Spark 3 does not know which calendar old dates are in.
    version = {key: value for key, value in notes.items() if key == SPARK_VERSION}
    return pa.schema(fields, {SPARK_SCHEMA: json.dumps(noted), **version})
