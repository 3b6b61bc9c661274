"""Ways to bring a source's points to the executors' Python."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from .messages import Batches, Message, from_rows
from .pieces import Piece
from .resources import Resources
from .session import batch_bytes, kept_if_costly
from .source import Source

# Spark 4 measures an Arrow batch after every row, which triples the cost of narrow rows.
UNMEASURED = 2**31 - 1
# Where only messages cross, small batches stay in the processor's cache.
SMALL_BATCHES = 1 << 20

Stage = Callable[[Batches], Iterable[Message]]


@dataclass(frozen=True)
class Scan:
    """Through Spark, which works for any table."""

    points: DataFrame

    def count(self) -> int:
        return self.points.count()

    def run(self, stage: Stage) -> DataFrame:
        return from_rows(self.points, stage)


@dataclass(frozen=True)
class ArrowScan(Scan):
    """Straight from Parquet files that the executors can open, past the JVM."""

    pieces: tuple[Piece, ...]
    columns: dict[str, str]  # from the layout's name to the files'
    tasks: int

    def count(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def run(self, stage: Stage) -> DataFrame:
        numbers = self.points.sparkSession.range(len(self.pieces), numPartitions=self.tasks)
        return from_rows(numbers, partial(_on_pieces, self.pieces, self.columns, stage))


@contextlib.contextmanager
def scanning(source: Source) -> Iterator[Scan]:
    """The source's points, set up to be read several times."""
    spark = source.rows.sparkSession
    with contextlib.ExitStack() as stack:
        points = stack.enter_context(kept_if_costly(source.points))
        if source.pieces and source.stored_columns:
            stack.enter_context(batch_bytes(spark, SMALL_BATCHES))
            tasks = min(
                len(source.pieces), max(2 * Resources(spark).cores, len(source.pieces) // 4)
            )
            yield ArrowScan(points, source.pieces, source.stored_columns, tasks)
            return
        if not source.layout.is_array:
            stack.enter_context(batch_bytes(spark, UNMEASURED))
        yield Scan(points)


def _on_pieces(
    pieces: tuple[Piece, ...], columns: dict[str, str], stage: Stage, numbers: Batches
) -> Iterable[Message]:
    mine = [pieces[number] for batch in numbers for number in batch[0].to_pylist()]
    return stage(batch for piece in mine for batch in _points(piece, columns))


def _points(piece: Piece, columns: dict[str, str]) -> Batches:
    position = piece.position
    for batch in piece.read(sorted(set(columns.values()))):
        arrays = {ours: batch[theirs] for ours, theirs in columns.items()}
        keys = (
            arrays.pop("key0") if "key0" in arrays else np.arange(position, position + len(batch))
        )
        doubles = {name: _as_doubles(values) for name, values in arrays.items()}
        yield pa.RecordBatch.from_pydict({"key0": keys, **doubles})
        position += len(batch)


def _as_doubles(values: pa.Array) -> pa.Array:
    return values.cast(
        pa.list_(pa.float64()) if pa.types.is_nested(values.type) else pa.float64(), safe=False
    )
