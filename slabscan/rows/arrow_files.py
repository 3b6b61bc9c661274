"""Row access with Arrow, for a job from Parquet to Parquet on a mounted file system.

Each task reads some row groups, and later writes them back with their labels. The rows are neither
joined nor shuffled, and never enter the JVM.
"""

from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..engine.caches import Caches
from ..engine.records import ArrowBatches
from ..engine.resources import Resources
from ..engine.shuffle import Stage
from ..engine.spark_shuffle import SparkStage
from ..files.storage import LocalPath
from ..files.writing import check_all_written
from ..points.columns import PointColumns
from ..points.table import Table
from .access import RowAccess
from .arrow_reading import ParquetParts
from .arrow_rewriting import RewriteTask, WrittenPart
from .labels import NO_BUCKETS, LabelColumn, Labelling, LabelPartitioner, most_partitions
from .plain_parquet import plain_parts

_PARTS_PER_TASK = 3


class ArrowFiles(RowAccess):
    name = "Parquet with Arrow"

    def __init__(
        self, files: ParquetParts, table: Table, resources: Resources, target: LocalPath
    ) -> None:
        self.reader, self.partitioner = files.reader, files.partitioner
        self.rows = sum(each.rows for part in files.parts for each in part)
        self._files, self._schema, self._spark = files, table.rows.schema, resources.spark
        self._geo, self._target = table.geo, target

    @classmethod
    def if_possible(
        cls, columns: PointColumns, resources: Resources, target: LocalPath
    ) -> ArrowFiles | None:
        table, fields = columns.table, tuple(columns.fields)
        groups = [table.rows.schema[place] for place in columns.group_places]
        # Any other groups need a hash that only Spark knows.
        if len(groups) > 1 or not all(isinstance(each.dataType, T.IntegralType) for each in groups):
            return None
        group = groups[0].name if groups else None
        parts = plain_parts(table.parquet_files, table.columns, [each for _, each in fields], group)
        if not parts:
            return None
        tasks = min(len(parts), max(4 * resources.cores, len(parts) // _PARTS_PER_TASK))
        rows = sum(each.rows for part in parts for each in part)
        partitioner = LabelPartitioner(min(tasks, most_partitions(rows)))
        files = ParquetParts(parts, table.columns, fields, group, columns.reader, partitioner)
        return cls(files, table, resources, target)

    def scan_arrow(self, task: Callable[[ArrowBatches], Iterable[object]], one_in: int) -> Stage:
        parts = self._spark.range(len(self._files.parts), numPartitions=self.partitioner.partitions)
        return SparkStage.on_rows(parts, partial(_scan_parts, self._files, task))

    def collect_arrow(self) -> list[pa.RecordBatch]:
        return list(self._files.scan(range(len(self._files.parts))))

    def label(
        self, labelling: Labelling, columns: dict[str, LabelColumn], caches: Caches
    ) -> DataFrame:
        directory = self._target.path
        directory.mkdir(parents=True)
        task = RewriteTask(self._files, labelling.final_codes, columns, self._geo, directory)
        written = labelling.labels.process(self.partitioner.partitions, task).collect(WrittenPart)
        # No executor gets a label for a part in which every row lacks a coordinate.
        unlabelled = set(range(len(self._files.parts))) - {each.part for each in written}
        written += [task.write(part, NO_BUCKETS) for part in unlabelled]
        for unfinished in directory.glob(".*"):
            unfinished.unlink(missing_ok=True)
        seen = sum(each.rows for each in written if task.path(each.part).exists())
        check_all_written(seen, labelling.rows, self._target)
        ours = [T.StructField(name, column.spark_type) for name, column in columns.items()]
        schema = T.StructType([*self._schema, *ours])
        return self._spark.read.schema(schema).parquet(self._target.literal)


def _scan_parts(
    files: ParquetParts, task: Callable[[ArrowBatches], Iterable[object]], parts: ArrowBatches
) -> Iterable[object]:
    return task(files.scan([part for batch in parts for part in batch[0].to_pylist()]))
