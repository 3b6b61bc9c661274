"""Parquet numbers its own rows, and on a mounted file system Arrow may stand in for Spark."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ..names import matching_columns
from ..pipeline.labels import ROW_BITS
from ..pipeline.pieces import Piece
from ..pipeline.resources import is_classic
from ..pipeline.table import POSITION, Table
from .storage import locate_uri

MOST_FILES = 4096
PIECE_ROWS, PIECE_BYTES = 1 << 20, 64 << 20
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_OLD_CALENDAR = b"org.apache.spark.legacy"
_PLAIN_ANNOTATIONS = {"NONE", "STRING", "INT", "DECIMAL", "DATE", "TIMESTAMP"}


def in_pieces(table: Table) -> Table | None:
    """None unless Arrow is sure to read the table just as Spark does."""
    spark, uris = table.rows.sparkSession, sorted(table.rows.inputFiles())
    if not 0 < len(uris) <= MOST_FILES or not all(uri.startswith("file:") for uri in uris):
        return None
    paths = [Path(str(locate_uri(uri, spark))) for uri in uris]
    footers = list(map(pq.read_metadata, paths))
    if not _is_plain(footers, table.columns):
        return None
    starts = _file_starts(spark, uris)
    if not starts:
        return None
    pieces = tuple(
        piece for file in zip(starts, paths, footers, strict=True) for piece in _pieces(*file)
    )
    return replace(_with_row_numbers(table), pieces=pieces) if pieces else None


def as_table(rows: DataFrame) -> Table:
    """With positions, which make the join quicker, if the rows are whole Parquet files."""
    table = Table(rows)
    if _is_whole_parquet(rows) and _file_starts(rows.sparkSession, rows.inputFiles()):
        with suppress(AnalysisException):  # a view hides the files' metadata
            return _with_row_numbers(table)
    return table


def _is_whole_parquet(rows: DataFrame) -> bool:
    if not is_classic(rows.sparkSession) or matching_columns("_metadata", rows.columns):
        return False
    plan = rows._jdf.queryExecution().optimizedPlan()
    if not plan.deterministic() or not re.fullmatch(
        r"(Project .*\n\W*)?Relation .* parquet\n", plan.toString()
    ):
        return False
    # A Delta table is a Parquet relation too, but has an index of its own.
    return (
        plan.collectLeaves().head().relation().location().getClass().getSimpleName()
        == "InMemoryFileIndex"
    )


def _file_starts(spark: SparkSession, uris: Sequence[str]) -> list[int] | None:
    """Each file's first position, unless two files would share one."""
    if not 0 < len(uris) <= MOST_FILES:
        return None
    names = F.split(F.lit("/".join(uri.rpartition("/")[2] for uri in uris)), "/")
    starts = spark.sql("VALUES 0").select(F.transform(names, _file_position)).collect()[0][0]
    return starts if len(set(starts)) == len(starts) else None


def _with_row_numbers(table: Table) -> Table:
    return table.noting(
        POSITION, _file_position(F.col("_metadata.file_name")) + F.col("_metadata.row_index")
    )


def _file_position(name: Column) -> Column:
    return F.shiftleft(F.shiftrightunsigned(F.xxhash64(name), ROW_BITS + 1), ROW_BITS)


def _is_plain(footers: list[pq.FileMetaData], columns: list[str]) -> bool:
    schema = footers[0].schema
    leaves = [schema.column(index) for index in range(len(schema))]
    notes = (key for footer in footers for key in footer.metadata or ())
    return (
        schema.to_arrow_schema().names == columns  # or else directory names add columns
        and all(leaf.logical_type.type in _PLAIN_ANNOTATIONS for leaf in leaves)
        and all(leaf.path in columns for leaf in leaves if leaf.physical_type == "INT96")
        and b'"variant"' not in (footers[0].metadata or {}).get(SPARK_SCHEMA, b"")
        and all(footer.schema.equals(schema) for footer in footers)
        and not any(key.startswith(_OLD_CALENDAR) for key in notes)
    )


def _pieces(position: int, path: Path, footer: pq.FileMetaData) -> Iterator[Piece]:
    first = rows = size = 0
    for index in range(footer.num_row_groups):
        rows += footer.row_group(index).num_rows
        size += footer.row_group(index).total_byte_size
        is_last = index == footer.num_row_groups - 1
        if rows and (rows >= PIECE_ROWS or size >= PIECE_BYTES or is_last):
            yield Piece(position, path, range(first, index + 1), rows, size)
            position, first, rows, size = position + rows, index + 1, 0, 0
