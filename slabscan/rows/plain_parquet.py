"""Decides whether Arrow reads some Parquet files just as Spark does, and divides them for tasks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..files.parquet_files import ROW_GROUP_BYTES, ROW_GROUP_ROWS
from ..points.fields import Field
from .row_groups import RowGroupRange

# The driver reads every footer, and each task gets the list of all the files.
MOST_FILES = 20_000
PART_ROWS, PART_BYTES, PART_FILES = ROW_GROUP_ROWS, ROW_GROUP_BYTES // 2, 512

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
SPARK_VERSION = b"org.apache.spark.version"
_OLD_CALENDAR = b"org.apache.spark.legacy"
_PLAIN_ANNOTATIONS = {"NONE", "STRING", "INT", "DECIMAL", "DATE", "TIMESTAMP"}
_TEXT_AND_BYTES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

# Consecutive row groups, which one task reads, and which become one file of the output.
Part = tuple[RowGroupRange, ...]


def plain_parts(
    paths: Sequence[Path], columns: list[str], fields: Iterable[Field], group: str | None
) -> tuple[Part, ...]:
    """No parts unless Arrow is sure to agree with Spark, also on the values of the fields."""
    if not 0 < len(paths) <= MOST_FILES:
        return ()
    first = pq.read_metadata(paths[0])
    schema = first.schema.to_arrow_schema()
    if not _is_plain(first, columns) or not all(_is_readable(each, schema) for each in fields):
        return ()
    if group and not pa.types.is_integer(schema.field(group).type):
        return ()
    ranges: list[RowGroupRange] = []
    for path in paths:
        footer = pq.read_metadata(path)
        if not footer.schema.equals(first.schema) or _has_old_calendar(footer):
            return ()
        if footer.metadata != first.metadata and not footer.schema.to_arrow_schema().equals(schema):
            return ()
        ranges += _ranges(path, footer)
    return tuple(_parts(ranges))


def _is_plain(footer: pq.FileMetaData, columns: list[str]) -> bool:
    leaves = [footer.schema.column(index) for index in range(footer.num_columns)]
    return (
        footer.schema.to_arrow_schema().names == columns  # or else directory names add columns
        and all(leaf.logical_type.type in _PLAIN_ANNOTATIONS for leaf in leaves)
        and all(leaf.path in columns for leaf in leaves if leaf.physical_type == "INT96")
        and b'"variant"' not in (footer.metadata or {}).get(SPARK_SCHEMA, b"")
    )


def _is_readable(field: Field, schema: pa.Schema) -> bool:
    """Arrow restores types that Spark knows nothing of, such as tensors and durations."""
    if field.is_ml_vector:
        return False
    try:
        kind = field.stored_values(pa.nulls(0, schema[field.reference.place].type)).type
    except pa.ArrowException:
        return False
    if field.decoder:
        return getattr(kind, "storage_type", kind) in _TEXT_AND_BYTES
    if pa.types.is_timestamp(kind) or pa.types.is_date32(kind):
        return True
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    kind = kind.value_type if is_list else kind
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())


def _has_old_calendar(footer: pq.FileMetaData) -> bool:
    """Spark shifts early dates that it wrote in the Julian calendar, as all did before 3.1."""
    notes = footer.metadata or {}
    version = tuple(map(int, re.findall(rb"\d+", notes.get(SPARK_VERSION, b"3.1"))[:2]))
    return version < (3, 1) or any(key.startswith(_OLD_CALENDAR) for key in notes)


def _ranges(path: Path, footer: pq.FileMetaData) -> Iterator[RowGroupRange]:
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    file_bytes, first, rows, size, rows_before = path.stat().st_size, 0, 0, 0, 0
    for index, group in enumerate(groups):
        rows, size = rows + group.num_rows, size + group.total_byte_size
        if rows and (rows >= PART_ROWS or size >= PART_BYTES or index == len(groups) - 1):
            # Each range checks its share of the file. Together they cover all of it.
            ends = (file_bytes * n // footer.num_rows for n in (rows_before, rows_before + rows))
            yield RowGroupRange(path, range(first, index + 1), rows, size, range(*ends))
            first, rows, size, rows_before = index + 1, 0, 0, rows_before + rows


def _parts(ranges: list[RowGroupRange]) -> Iterator[Part]:
    """Small files are put together."""
    part: list[RowGroupRange] = []
    rows = size = 0
    for each in ranges:
        rows, size = rows + each.rows, size + each.size
        if part and (rows > PART_ROWS or size > PART_BYTES or len(part) == PART_FILES):
            yield tuple(part)
            part, rows, size = [], each.rows, each.size
        part.append(each)
    if part:
        yield tuple(part)
