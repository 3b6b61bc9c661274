"""Each task gets the labels of some pieces of Parquet, and writes those back with their labels.

The rows are neither joined nor shuffled, and never enter the JVM.
"""

import json
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..errors import InputError, SlabscanError
from ..pipeline.failures import CHANGED_INPUT
from ..pipeline.labels import ABSENT, MISSING, Labelling, Renumbering
from ..pipeline.messages import Kind, Message
from ..pipeline.pieces import Piece
from .parquet import PIECE_BYTES, PIECE_ROWS, SPARK_SCHEMA
from .storage import LocalPath

# Without it, Spark 3 does not know which calendar old dates are in.
_SPARK_VERSION = b"org.apache.spark.version"


def rewrite(
    pieces: tuple[Piece, ...], labelling: Labelling, names: tuple[str, ...], target: LocalPath
) -> None:
    target.path.mkdir(parents=True)
    stage = partial(_rewrite_pieces, pieces, labelling.renumbering, names, target.path)
    written = labelling.at_home().through(stage).reports()
    for unfinished in target.path.glob(".*"):
        unfinished.unlink(missing_ok=True)
    if not len(written) == len(pieces) == len(list(target.path.iterdir())):
        raise SlabscanError(
            f"The driver does not see all that the executors wrote in {target}. "
            "Use a path that all of them share."
        )


def _rewrite_pieces(
    pieces: tuple[Piece, ...],
    renumbering: Renumbering,
    names: tuple[str, ...],
    target: Path,
    parts: Iterator[Any],
) -> Iterator[Message]:
    numbers = {piece.position: number for number, piece in enumerate(pieces)}
    for run, codes in renumbering.codes_by_run(parts):
        if len(codes) != pieces[numbers[run]].rows or codes.min() == ABSENT:
            raise InputError(CHANGED_INPUT)
        # A task may run twice, or be killed, so a part gets its name only when it is whole.
        unfinished = target / f".{uuid.uuid4().hex}"
        _write(pieces[numbers[run]], codes, names, unfinished)
        unfinished.replace(target / f"part-{numbers[run]:05}.snappy.parquet")
        yield Message(Kind.REPORT, run)


def _write(piece: Piece, codes: NDArray[np.int32], names: tuple[str, ...], path: Path) -> None:
    with piece.open() as file:
        schema = _labelled_schema(file, names)
        repetitive = _repetitive_columns(file.metadata.row_group(piece.row_groups[0]))
    with pq.ParquetWriter(path, schema, use_dictionary=[*repetitive, names[0]]) as writer:
        row_group: list[pa.RecordBatch] = []
        for batch in piece.read():
            theirs, codes = codes[: len(batch)], codes[len(batch) :]
            labels = _labels(theirs)[: len(names)]
            row_group.append(pa.RecordBatch.from_arrays(batch.columns + labels, schema=schema))
            if (
                not len(codes)
                or len(row_group) * len(batch) >= PIECE_ROWS
                or len(row_group) * batch.nbytes >= 2 * PIECE_BYTES
            ):
                writer.write_table(pa.Table.from_batches(row_group))
                row_group = []


def _labels(codes: NDArray[np.int32]) -> list[pa.Array]:
    missing = codes == MISSING if codes.min() == MISSING else None
    return [
        pa.array(values, mask=missing) for values in ((codes >> 1).astype(np.int64), codes & 1 == 1)
    ]


def _repetitive_columns(row_group: pq.RowGroupMetaData) -> list[str]:
    """Trying a dictionary on all-different numbers takes a third of the writer's time."""
    chunks = map(row_group.column, range(row_group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        or chunk.total_uncompressed_size < 4 * chunk.num_values
    ]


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
    notes = file.metadata.metadata or {}
    if SPARK_SCHEMA not in notes:
        return pa.schema(fields)
    noted = json.loads(notes[SPARK_SCHEMA])
    noted["fields"] += [
        {"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind, _ in ours
    ]
    version = {key: value for key, value in notes.items() if key == _SPARK_VERSION}
    return pa.schema(fields, {SPARK_SCHEMA: json.dumps(noted), **version})
