"""Writes Parquet rows back with further columns, so that Spark reads the old ones as it did."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import StructField

from ..files.geoparquet import GEO
from ..files.parquet_files import write_whole_file
from .labels import LabelColumn
from .plain_parquet import SPARK_SCHEMA, SPARK_VERSION
from .row_groups import RowGroupRange


def write_parquet(
    batches: Iterable[list[pa.Array]],
    like: RowGroupRange,
    columns: dict[str, LabelColumn],
    geo: dict[str, Any] | None,
    path: Path,
) -> int:
    """Each batch has the columns of `like` and then the new ones. Returns the number of rows."""
    with like.open() as file:
        schema = _labelled_schema(file, columns)
        if geo:
            schema = schema.with_metadata({**(schema.metadata or {}), GEO: json.dumps(geo)})
        repetitive = _repetitive_columns(file.metadata.row_group(like.row_groups[0]))
    arrow_batches = (pa.RecordBatch.from_arrays(arrays, schema=schema) for arrays in batches)
    repetitive += [name for name, column in columns.items() if column.arrow_type != pa.float64()]
    return write_whole_file(path, schema, arrow_batches, use_dictionary=repetitive)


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
