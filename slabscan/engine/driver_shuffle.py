"""Stages and shuffles as lists on the driver, which spare a small job the executors' start-up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from .caches import Caches
from .records import ArrowBatches
from .shuffle import Addressed, Shuffle
from .spark_shuffle import SparkShuffle


@dataclass(frozen=True)
class DriverStage:
    records: list[object]

    def collect[Report](self, kind: type[Report]) -> list[Report]:
        return [record for record in self.records if isinstance(record, kind)]

    def keep[Report](self, kind: type[Report], caches: Caches) -> tuple[DriverStage, list[Report]]:
        return self, self.collect(kind)

    def then(
        self, kinds: tuple[type, ...], task: Callable[[Iterator[Any]], Iterable[object]]
    ) -> DriverStage:
        return DriverStage(list(task(each for each in self.records if isinstance(each, kinds))))

    def shuffle[Record: Addressed](self, kind: type[Record], *more: type) -> DriverShuffle[Record]:
        return DriverShuffle(
            cast(list[Record], [each for each in self.records if isinstance(each, (kind, *more))])
        )


@dataclass(frozen=True)
class DriverShuffle[Record: Addressed]:
    records: list[Record]

    def union(self, other: Shuffle[Record]) -> Shuffle[Record]:
        if isinstance(other, SparkShuffle):
            return other.union(SparkShuffle.of(other.rows.sparkSession, self.records))
        assert isinstance(other, DriverShuffle)
        return DriverShuffle(self.records + other.records)

    def process(
        self, partitions: int, task: Callable[[Iterator[Record]], Iterable[object]]
    ) -> DriverStage:
        return DriverStage([each for part in self._partitioned(partitions) for each in task(part)])

    def to_frame(
        self,
        spark: SparkSession,
        partitions: int,
        task: Callable[[Iterator[Record]], ArrowBatches],
        schema: StructType,
    ) -> DataFrame:
        batches = [batch for part in self._partitioned(partitions) for batch in task(part)]
        return spark.createDataFrame(pa.Table.from_batches(batches) if batches else [], schema)

    def _partitioned(self, partitions: int) -> Iterator[Iterator[Record]]:
        by_partition = defaultdict(list)
        for record in self.records:
            by_partition[record.partition % partitions].append(record)
        return map(iter, by_partition.values())
