"""Stages and shuffles as Spark DataFrames of records."""

import gc
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.types import StructType

from .. import __version__
from .caches import Caches
from .failures import CHANGED_INPUT, SETUP_MARK, explained_failures
from .records import SCHEMA, ArrowBatches, Failure, from_bodies, from_rows, run_task, to_rows
from .shuffle import Addressed, Checksum, Shuffle

_FAILURE, _CHECKSUM = Failure.__name__, Checksum.__name__


@dataclass(frozen=True)
class SparkStage:
    rows: DataFrame
    checksums: dict[int, int] | None = None  # by partition, from the first run of a kept stage

    @classmethod
    def on_rows(
        cls, rows: DataFrame, task: Callable[[ArrowBatches], Iterable[object]]
    ) -> SparkStage:
        """Give each partition of any DataFrame to the task."""
        return cls(map_on_executors(rows, partial(run_task, task), SCHEMA))

    def collect[Report](self, kind: type[Report]) -> list[Report]:
        return list(from_bodies(row.body for row in _collect(self._rows_of(kind).select("body"))))

    def keep[Report](self, kind: type[Report], caches: Caches) -> tuple[SparkStage, list[Report]]:
        rows = caches.keep(self.rows)
        wanted = rows.where(f"kind IN ('{kind.__name__}', '{_FAILURE}', '{_CHECKSUM}')")
        found = _collect(wanted.selectExpr("spark_partition_id() AS part", "checksum", "body"))
        reports = list(from_bodies(row.body for row in found if row.checksum is None))
        checksums = {row.part: row.checksum for row in found if row.checksum is not None}
        return SparkStage(rows, checksums), reports

    def then(
        self, kinds: tuple[type, ...], task: Callable[[Iterator[Any]], Iterable[object]]
    ) -> SparkStage:
        return self.on_rows(self._rows_of(*kinds).select("body"), partial(_on_records, task))

    def shuffle[Record: Addressed](self, kind: type[Record], *more: type) -> SparkShuffle[Record]:
        return SparkShuffle(self._rows_of(kind, *more).select("address", "body"))

    def _rows_of(self, *kinds: type) -> DataFrame:
        names = ", ".join(f"'{kind.__name__}'" for kind in kinds)
        if self.checksums is None:
            # Failures go along with every kind of record, and so reach the driver.
            return self.rows.where(f"kind IN ({names}, '{_FAILURE}')")
        # The check fails the task that reads the partition, so none of its records is ever used.
        # The first run had no failure, so a failure now also means that the input has changed.
        return self.rows.where(
            f"CASE WHEN kind = '{_FAILURE}' OR {_checksum_differs(self.checksums)} "
            f"THEN raise_error('{CHANGED_INPUT}') ELSE kind IN ({names}) END"
        )


@dataclass(frozen=True)
class SparkShuffle[Record: Addressed]:
    rows: DataFrame

    @classmethod
    def of(cls, spark: SparkSession, records: Iterable[Record]) -> SparkShuffle[Record]:
        """Records that are on the driver."""
        rows = [
            (row["address"], row["body"]) for batch in to_rows(records) for row in batch.to_pylist()
        ]
        return cls(spark.createDataFrame(rows, "address int, body binary"))

    def union(self, other: Shuffle[Record]) -> Shuffle[Record]:
        if not isinstance(other, SparkShuffle):
            return other.union(self)
        return SparkShuffle(self.rows.union(other.rows))

    def process(
        self, partitions: int, task: Callable[[Iterator[Record]], Iterable[object]]
    ) -> SparkStage:
        return SparkStage.on_rows(self._partitioned(partitions), partial(_on_records, task))

    def to_frame(
        self,
        spark: SparkSession,
        partitions: int,
        task: Callable[[Iterator[Record]], ArrowBatches],
        schema: StructType,
    ) -> DataFrame:
        return map_on_executors(self._partitioned(partitions), partial(_on_records, task), schema)

    def _partitioned(self, partitions: int) -> DataFrame:
        return self.rows.repartition(partitions, "address")


def _checksum_differs(checksums: dict[int, int]) -> str:
    if not checksums:
        return "false"
    first = ", ".join(f"{part}, {checksum}L" for part, checksum in checksums.items())
    return (
        f"(kind = '{_CHECKSUM}' AND "
        f"NOT checksum <=> try_element_at(map({first}), spark_partition_id()))"
    )


def _collect(rows: DataFrame) -> list[Row]:
    with explained_failures():
        return rows.collect()


def _on_records(task: Callable[[Iterator[Any]], Any], batches: ArrowBatches) -> Any:
    return task(from_rows(batches))


def _in_worker(task: Callable[[ArrowBatches], ArrowBatches], batches: ArrowBatches) -> ArrowBatches:
    yield from task(batches)
    _freeze_libraries()


@cache
def _freeze_libraries() -> None:
    """PySpark collects garbage after every task, and walking numba's objects takes 60 ms."""
    gc.collect()
    gc.freeze()


def map_on_executors(
    rows: DataFrame, task: Callable[[ArrowBatches], ArrowBatches], schema: StructType | str
) -> DataFrame:
    # The random id keeps Spark from serving this run out of an earlier run's cache.
    pickled, version = pickle.dumps((partial(_in_worker, task), uuid.uuid4())), __version__

    # Spark ships a nested function by value, so it runs even where the package is missing.
    def run(batches: ArrowBatches) -> ArrowBatches:
        import slabscan

        if slabscan.__version__ != version:
            raise RuntimeError(
                f"{SETUP_MARK}The driver has slabscan {version}, but an executor has "
                f"{slabscan.__version__}."
            )
        return pickle.loads(pickled)[0](batches)

    return rows.mapInArrow(run, schema)
