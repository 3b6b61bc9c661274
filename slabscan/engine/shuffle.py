"""How the pipeline's tasks exchange records.

A record is a Python object that holds arrays for thousands of points, because Spark moves a few
large rows much faster than many small ones. Its class says what it is for. `spark_shuffle.py` runs
the tasks on the executors, and `driver_shuffle.py` runs the same tasks in this process.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from .caches import Caches


class Addressed(Protocol):
    @property
    def partition(self) -> int:
        """The partition that gets this record, modulo the number of partitions."""


class Checksum(NamedTuple):
    """A task yields one to have Spark check that a recomputation gives the same result."""

    value: int  # a signed 64-bit number


class Stage(Protocol):
    """The records that one task yields for each partition. Nothing runs until they are needed."""

    def collect[Report](self, kind: type[Report]) -> list[Report]:
        """Run the tasks, and bring their records of this class to the driver."""

    def keep[Report](self, kind: type[Report], caches: Caches) -> tuple[Stage, list[Report]]:
        """As `collect`, and also cache the other records for later stages.

        If Spark has to recompute a partition of the returned stage, and its `Checksum` is not the
        first one, then whatever reads that partition fails.
        """

    def then(
        self, kinds: tuple[type, ...], task: Callable[[Iterator[Any]], Iterable[object]]
    ) -> Stage:
        """Give the records of these classes to another task, where they are and in their order."""

    def shuffle[Record: Addressed](self, kind: type[Record], *more: type) -> Shuffle[Record]:
        """The records of these classes, on their way to the partitions that they name."""


class Shuffle[Record: Addressed](Protocol):
    def union(self, other: Shuffle[Record]) -> Shuffle[Record]: ...

    def process(
        self, partitions: int, task: Callable[[Iterator[Record]], Iterable[object]]
    ) -> Stage:
        """Give each partition's records to the task."""

    def to_frame(
        self,
        spark: SparkSession,
        partitions: int,
        task: Callable[[Iterator[Record]], Iterator[pa.RecordBatch]],
        schema: StructType,
    ) -> DataFrame:
        """As `process`, for a task that yields ordinary rows."""
