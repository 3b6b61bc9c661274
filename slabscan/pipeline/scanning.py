"""Ways to bring a source's points to the executors' Python."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from .failures import explained_failures
from .mail import DriverMail, Mail, SparkMail
from .messages import Batches, Message
from .pieces import Piece
from .resources import Resources
from .session import batch_bytes, kept_if_costly
from .source import Source

# Spark 4 measures an Arrow batch after every row, which triples the cost of narrow rows.
UNMEASURED = 2**31 - 1
# Where only messages cross, small batches stay in the processor's cache.
SMALL_BATCHES = 1 << 20

DRIVER_ROWS_SETTING, DRIVER_ROWS, DRIVER_VALUES = "spark.slabscan.driverRows", 50_000, 400_000

Stage = Callable[[Batches], Iterable[Message]]


@dataclass(frozen=True)
class Scan:
    """Through Spark, which works for any table."""

    points: DataFrame

    @cached_property
    def rows(self) -> int:
        with explained_failures():
            return self.points.count()

    def run(self, stage: Stage) -> Mail:
        return SparkMail.sent_from(self.points, stage)

    def on_driver(self, dimensions: int) -> "Scan | None":
        """The same points, if they are as few as a sample, which the driver holds anyway."""
        allowed = int(self.points.sparkSession.conf.get(DRIVER_ROWS_SETTING, None) or DRIVER_ROWS)
        most = min(allowed, DRIVER_VALUES // dimensions)
        if not most or not hasattr(self.points, "toArrow"):
            return None
        scan = _DriverScan(self.points, self._head(most + 1))
        return scan if 0 < scan.rows <= most else None

    def _head(self, rows: int) -> list[pa.RecordBatch]:
        with explained_failures():
            return self.points.limit(rows).toArrow().to_batches()


@dataclass(frozen=True)
class _DriverScan(Scan):
    batches: list[pa.RecordBatch]

    @cached_property
    def rows(self) -> int:
        return sum(map(len, self.batches))

    def run(self, stage: Stage) -> Mail:
        return DriverMail(self.points.sparkSession, list(stage(iter(self.batches))))


@dataclass(frozen=True)
class ArrowScan(Scan):
    """Straight from Parquet files that the executors can open, past the JVM."""

    pieces: tuple[Piece, ...]
    columns: dict[str, str]  # from the layout's name to the files'
    tasks: int

    @cached_property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def run(self, stage: Stage) -> Mail:
        numbers = self.points.sparkSession.range(len(self.pieces), numPartitions=self.tasks)
        return SparkMail.sent_from(numbers, partial(_on_pieces, self.pieces, self.columns, stage))

    def _head(self, rows: int) -> list[pa.RecordBatch]:
        pieces = self.pieces if self.rows < rows else ()
        return [batch for piece in pieces for batch in _points(piece, self.columns)]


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
        arrays = {"key0": pa.array(np.arange(position, position + len(batch)))}
        for ours, theirs in columns.items():
            arrays[ours] = (
                batch[theirs] if ours in ("key0", "group0") else _as_doubles(batch[theirs])
            )
        yield pa.RecordBatch.from_pydict(arrays)
        position += len(batch)


def _as_doubles(values: pa.Array) -> pa.Array:
    return values.cast(
        pa.list_(pa.float64()) if pa.types.is_nested(values.type) else pa.float64(), safe=False
    )
