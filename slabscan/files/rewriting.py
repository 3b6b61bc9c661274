"""From Parquet to Parquet on a mounted file system, without the rows entering the JVM.

Each task gets the labels of some row groups, reads those with Arrow, and writes them back with
their labels. That is about twice as fast as Spark's own writer, and needs no join.
"""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..errors import InputError, SlabscanError
from ..pipeline.failures import CHANGED_INPUT
from ..pipeline.labels import ABSENT, MISSING, ROW_BITS, Labelling, Renumbering
from ..pipeline.messages import Kind, Message, collect_reports, from_messages
from .storage import LocalPath, locate_uri

MOST_FILES = 4096
PIECE_ROWS, PIECE_BYTES = 1 << 20, 64 << 20
BATCH_BYTES = 64 << 20
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_OLD_CALENDAR = b"org.apache.spark.legacy"
_PLAIN_ANNOTATIONS = {"NONE", "STRING", "INT", "DECIMAL", "DATE", "TIMESTAMP"}


class Piece(NamedTuple):
    """Row groups of one file that are rewritten together."""

    number: int
    path: Path
    row_groups: range
    rows: int


@dataclass(frozen=True)
class Pieces:
    by_position: dict[int, Piece]  # of each one's first row

    @property
    def runs(self) -> NDArray[np.int64]:
        return np.array(sorted(self.by_position), np.int64)


def row_position() -> Column:
    return _file_position(F.col("_metadata.file_name")) + F.col("_metadata.row_index")


def find_pieces(rows: DataFrame) -> Pieces | None:
    """None unless Arrow is sure to reproduce the table just as Spark reads it."""
    spark, uris = rows.sparkSession, sorted(rows.inputFiles())
    if not 0 < len(uris) <= MOST_FILES or not all(uri.startswith("file:") for uri in uris):
        return None
    paths = [Path(str(locate_uri(uri, spark))) for uri in uris]
    footers = list(map(pq.read_metadata, paths))
    if not _is_plain(footers, rows.columns):
        return None
    names = F.split(F.lit("/".join(uri.rpartition("/")[2] for uri in uris)), "/")
    bases = spark.sql("VALUES 0").select(F.transform(names, _file_position)).collect()[0][0]
    if len(set(bases)) < len(bases):
        return None
    pieces: dict[int, Piece] = {}
    for path, footer, position in zip(paths, footers, bases, strict=True):
        for row_groups, count in _bundles(footer):
            pieces[position] = Piece(len(pieces), path, row_groups, count)
            position += count
    return Pieces(pieces) if pieces else None


def rewrite(
    pieces: Pieces, labelling: Labelling, names: tuple[str, ...], target: LocalPath
) -> None:
    target.path.mkdir(parents=True)
    stage = partial(_rewrite_pieces, pieces, labelling.renumbering, names, target.path)
    written = collect_reports(from_messages(labelling.at_home(), stage))
    for unfinished in target.path.glob(".*"):
        unfinished.unlink(missing_ok=True)
    if not len(written) == len(pieces.by_position) == len(list(target.path.iterdir())):
        raise SlabscanError(
            f"The driver does not see all that the executors wrote in {target}. "
            "Use a path that all of them share."
        )


def _file_position(name: Column) -> Column:
    return F.shiftleft(F.shiftrightunsigned(F.xxhash64(name), ROW_BITS + 1), ROW_BITS)


def _is_plain(footers: list[pq.FileMetaData], columns: list[str]) -> bool:
    schema = footers[0].schema
    leaves = [schema.column(index) for index in range(len(schema))]
    return (
        schema.to_arrow_schema().names == columns  # or else directory names add columns
        and all(leaf.logical_type.type in _PLAIN_ANNOTATIONS for leaf in leaves)
        and all(leaf.path in columns for leaf in leaves if leaf.physical_type == "INT96")
        and b'"variant"' not in (footers[0].metadata or {}).get(_SPARK_SCHEMA, b"")
        and all(footer.schema.equals(schema) for footer in footers)
        and not any(
            key.startswith(_OLD_CALENDAR) for footer in footers for key in footer.metadata or ()
        )
    )


def _bundles(footer: pq.FileMetaData) -> Iterator[tuple[range, int]]:
    first = rows = size = 0
    for index in range(footer.num_row_groups):
        rows += footer.row_group(index).num_rows
        size += footer.row_group(index).total_byte_size
        is_last = index == footer.num_row_groups - 1
        if rows and (rows >= PIECE_ROWS or size >= PIECE_BYTES or is_last):
            yield range(first, index + 1), rows
            first, rows, size = index + 1, 0, 0


def _rewrite_pieces(
    pieces: Pieces,
    renumbering: Renumbering,
    names: tuple[str, ...],
    target: Path,
    parts: Iterator[Any],
) -> Iterator[Message]:
    for run, codes in renumbering.codes_by_run(parts):
        piece = pieces.by_position[run]
        if len(codes) != piece.rows or codes.min() == ABSENT:
            raise InputError(CHANGED_INPUT)
        # A task may run twice, or be killed, so a part gets its name only when it is whole.
        unfinished = target / f".{uuid.uuid4().hex}"
        _write(_labelled_batches(piece, codes, names), unfinished)
        unfinished.replace(target / f"part-{piece.number:05}.snappy.parquet")
        yield Message(Kind.REPORT, piece.number)


def _labelled_batches(
    piece: Piece, codes: NDArray, names: tuple[str, ...]
) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(piece.path, coerce_int96_timestamp_unit="us") as file:
        schema = _labelled_schema(file, names)
        size = sum(file.metadata.row_group(index).total_byte_size for index in piece.row_groups)
        batch_rows = max(1, min(PIECE_ROWS, piece.rows * BATCH_BYTES // max(size, 1)))
        for batch in file.iter_batches(batch_rows, piece.row_groups, use_threads=False):
            theirs, codes = codes[: len(batch)], codes[len(batch) :]
            missing = theirs == MISSING if theirs.min() == MISSING else None
            labels = [(theirs >> 1).astype(np.int64), (theirs & 1).astype(np.bool_)][: len(names)]
            columns = batch.columns + [pa.array(values, mask=missing) for values in labels]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _labelled_schema(file: pq.ParquetFile, names: tuple[str, ...]) -> pa.Schema:
    """Keeps Spark's own note of the schema, which is what tells an ML vector from a struct."""
    leaves = [file.schema.column(index) for index in range(len(file.schema))]
    instants = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}
    fields = [
        field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field
        for field in file.schema_arrow
    ]
    ours = list(zip(names, ("long", "boolean"), (pa.int64(), pa.bool_()), strict=False))
    fields += [pa.field(name, kind) for name, _, kind in ours]
    if _SPARK_SCHEMA not in (file.metadata.metadata or {}):
        return pa.schema(fields)
    noted = json.loads(file.metadata.metadata[_SPARK_SCHEMA])
    noted["fields"] += [
        {"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind, _ in ours
    ]
    return pa.schema(fields, {_SPARK_SCHEMA: json.dumps(noted)})


def _write(batches: Iterator[pa.RecordBatch], path: Path) -> None:
    first = next(batches)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)
