"""A stage's messages: in a Spark DataFrame or, for a small input, in a list on the driver."""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from .. import __version__
from .failures import SETUP_MARK, explained_failures
from .messages import SCHEMA, Batches, Kind, Message, bodies, opened, sent
from .session import Caches

Bodies = Iterator[Any]
Stage = Callable[[Bodies], Iterable[Message]]


class Mail(Protocol):
    def delivered(self, partitions: int, *kinds: Kind) -> "Mail":
        """The messages of those kinds, each in the partition that it is addressed to."""

    def through(self, stage: Stage) -> "Mail":
        """What a stage sends when it is run on each partition."""

    def kept(self, caches: Caches) -> "Mail": ...

    def joined(self, other: Any) -> "Mail": ...

    def reports(self) -> list[Any]:
        """Runs the stages so far, and raises any error of ours that one of them met."""

    def as_rows(self, stage: Callable[[Bodies], Batches], schema: str) -> DataFrame: ...


@dataclass(frozen=True)
class SparkMail:
    rows: DataFrame

    @classmethod
    def sent_from(
        cls, rows: DataFrame, stage: Callable[[Batches], Iterable[Message]]
    ) -> "SparkMail":
        return cls(_on_executors(rows, partial(sent, stage), SCHEMA))

    def delivered(self, partitions: int, *kinds: Kind) -> "SparkMail":
        return SparkMail(self._of(*kinds).repartition(partitions, "address"))

    def through(self, stage: Stage) -> "SparkMail":
        return self.sent_from(self.rows, partial(_on_bodies, stage))

    def kept(self, caches: Caches) -> "SparkMail":
        return SparkMail(caches.keep(self.rows))

    def joined(self, other: "SparkMail") -> "SparkMail":
        return SparkMail(self.rows.union(other.rows))

    def reports(self) -> list[Any]:
        with explained_failures():
            rows = self._of(Kind.REPORT).select("body").collect()
        return [opened(row["body"]) for row in rows]

    def as_rows(self, stage: Callable[[Bodies], Batches], schema: str) -> DataFrame:
        return _on_executors(self.rows, partial(_on_bodies, stage), schema)

    def _of(self, *kinds: Kind) -> DataFrame:
        """Failures always go along, and so reach the driver."""
        return self.rows.where(F.col("kind").isin(*map(int, (*kinds, Kind.FAILURE))))


@dataclass(frozen=True)
class DriverMail:
    """All in one partition. It spares a small job the start of the executors' Python."""

    spark: SparkSession
    messages: list[Message]

    def delivered(self, partitions: int, *kinds: Kind) -> "DriverMail":
        return DriverMail(self.spark, [each for each in self.messages if each.kind in kinds])

    def through(self, stage: Stage) -> "DriverMail":
        return DriverMail(self.spark, list(stage(each.body for each in self.messages)))

    def kept(self, caches: Caches) -> "DriverMail":
        return self

    def joined(self, other: "DriverMail") -> "DriverMail":
        return DriverMail(self.spark, self.messages + other.messages)

    def reports(self) -> list[Any]:
        return [each.body for each in self.messages if each.kind == Kind.REPORT]

    def as_rows(self, stage: Callable[[Bodies], Batches], schema: str) -> DataFrame:
        batches = list(stage(each.body for each in self.messages))
        if not batches:
            return self.spark.createDataFrame([], schema)
        return self.spark.createDataFrame(pa.Table.from_batches(batches))


def _on_bodies(stage: Callable[[Bodies], Any], batches: Batches) -> Any:
    return stage(bodies(batches))


def _on_executors(rows: DataFrame, stage: Callable[[Batches], Batches], schema: str) -> DataFrame:
    # The mark keeps Spark from serving this run out of an earlier run's cache.
    parcel, version = pickle.dumps((stage, uuid.uuid4())), __version__

    # Spark ships a nested function by value, so it runs even where the package is missing.
    def run(batches: Batches) -> Batches:
        import slabscan

        if slabscan.__version__ != version:
            raise RuntimeError(
                f"{SETUP_MARK}The driver has slabscan {version}, but an executor has "
                f"{slabscan.__version__}."
            )
        return pickle.loads(parcel)[0](batches)

    return rows.mapInArrow(run, schema)
