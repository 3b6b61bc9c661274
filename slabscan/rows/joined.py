"""Row access through Spark, for any DataFrame.

Only the points go to Python. Their labels come back as lookup tables, one for each bucket of rows,
and a join gives each row the table of its bucket. The two ways differ in what makes a bucket.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..engine.caches import Caches
from ..engine.failures import CHANGED_INPUT, explained_failures
from ..engine.records import ArrowBatches
from ..engine.resources import Resources
from ..engine.session import SMALL_BATCHES, arrow_batch_bytes
from ..engine.shuffle import Stage
from ..engine.spark_shuffle import SparkStage
from ..files.outputs import Output
from ..files.writing import write_rows
from ..points.columns import PointColumns
from ..points.reader import KEY
from . import lookup_table
from .access import BLOCK_ROWS, RowAccess
from .labels import LabelColumn, Labelling, LabelPartitioner, layers_in, most_partitions

ROWS_PER_BUCKET = 2048
# A broadcast is held several times over on its way.
HEAP_PER_BROADCAST_BYTE = 8
MOST_BROADCAST_BYTES = 768 << 20  # it counts towards spark.driver.maxResultSize
_DEFAULT_SHUFFLE_PARTITIONS = 200


class JoinedAccess(RowAccess):
    def __init__(
        self,
        columns: PointColumns,
        points: DataFrame,
        rows: int,
        resources: Resources,
        output: Output | None,
    ) -> None:
        """`points` has the rows of `columns.points`, perhaps from a quicker plan."""
        self.reader, self.rows = columns.reader, rows
        self.partitioner = LabelPartitioner.for_rows(rows, resources.cores)
        self._columns, self._resources, self._output = columns, resources, output
        self._unkeyed_points = points.withColumn(KEY, F.lit(0))  # cheaper, for a sample
        # A model's core points have their cluster for a key already.
        self._points = (
            points if KEY in points.columns else points.withColumn(KEY, self._bucket(points))
        )
        self._points.schema  # noqa: B018 (Spark Connect analyses the plan only when asked)

    @abstractmethod
    def _bucket_hash(self, rows: DataFrame) -> Column:
        """It must be the same whenever a row is read, or else the row is taken to have changed."""

    def scan_arrow(self, task: Callable[[ArrowBatches], Iterable[object]], one_in: int) -> Stage:
        points = self._points
        if one_in > 1:
            points = self._unkeyed_points.where(f"{self._columns.fingerprint} % {one_in} = 0")
        elif self.partitioner.partitions == most_partitions(self.rows):
            points = points.coalesce(self.partitioner.partitions)
        return SparkStage.on_rows(points, task)

    def collect_arrow(self) -> list[pa.RecordBatch]:
        with explained_failures():
            return self._points.toArrow().to_batches()

    def label(
        self, labelling: Labelling, columns: dict[str, LabelColumn], caches: Caches
    ) -> DataFrame:
        build = partial(lookup_table.build_tables, self.partitioner, labelling.final_codes)
        schema = lookup_table.schema_of(layers_in(columns))
        tables = labelling.labels.to_frame(
            self._resources.spark, self.partitioner.partitions, build, schema
        )
        output = self._output
        with arrow_batch_bytes(self._resources.spark, SMALL_BATCHES), explained_failures():
            # Parquet that has been written is read back, so there the tables are used only once.
            if (output is None or output.is_file) and not tables.isLocal():
                caches.materialise(tables)
            rows = self._labelled_rows(
                tables, columns, in_order=output is not None and output.is_file
            )
            return (
                rows
                if output is None
                else write_rows(rows, output, labelling.rows, self._columns.table.geo)
            )

    def _bucket(self, rows: DataFrame) -> Column:
        return F.pmod(self._bucket_hash(rows), self.rows // ROWS_PER_BUCKET + 1).cast("int")

    def _labelled_rows(
        self, tables: DataFrame, columns: dict[str, LabelColumn], in_order: bool = False
    ) -> DataFrame:
        rows = self._columns.rows.withColumns(
            {
                "bucket": self._bucket(self._columns.rows),
                "fingerprint": F.expr(self._columns.fingerprint),
            }
        )
        layers = range(layers_in(columns))
        can_broadcast = self._can_broadcast(len(layers))
        needs_sorting = in_order and not can_broadcast
        if needs_sorting:
            rows = rows.withColumn("place", F.monotonically_increasing_id())
        joined = reduce(
            lookup_table.with_codes, layers, self._with_tables(rows, tables, can_broadcast)
        )
        # Only a row with a missing coordinate may go without a label.
        checked = (
            f"CASE WHEN code{n} IS NOT NULL THEN code{n} WHEN {self._columns.is_missing} THEN NULL "
            f"ELSE raise_error('{CHANGED_INPUT}') END AS code{n}"
            for n in layers
        )
        theirs = self._columns.users_columns
        coded = joined.selectExpr(*theirs, *checked, *["place"] * needs_sorting)
        if needs_sorting:
            coded = coded.orderBy("place")
        ours = [
            F.expr(column.sql.format(f"code{column.layer}"))
            .cast(column.spark_type)
            .alias(f"label{place}")
            for place, column in enumerate(columns.values())
        ]
        return coded.select(*theirs, *ours).toDF(*self._columns.table.columns, *columns)

    def _with_tables(self, rows: DataFrame, tables: DataFrame, can_broadcast: bool) -> DataFrame:
        if can_broadcast:
            return rows.join(tables.hint("broadcast"), "bucket", "left")
        # A partition's tables must fit a task's heap. Where Spark's own number of partitions is
        # enough for that, it is better, because Spark then also splits a skewed partition.
        if (partitions := self.partitioner.partitions) > _DEFAULT_SHUFFLE_PARTITIONS:
            rows, tables = (side.repartition(partitions, "bucket") for side in (rows, tables))
        return rows.join(tables.hint("shuffle_hash"), "bucket", "left")

    def _can_broadcast(self, layers: int) -> bool:
        room = min(self._resources.heap // HEAP_PER_BROADCAST_BYTE, MOST_BROADCAST_BYTES)
        return self.rows * layers * lookup_table.BYTES_PER_LABEL <= room


class ByCoordinates(JoinedAccess):
    """A row's bucket follows from its coordinates, so nothing rests on where the row comes from."""

    name = "joined by coordinates"

    def _bucket_hash(self, rows: DataFrame) -> Column:
        # The salt makes this hash independent of the fingerprint.
        return F.xxhash64(F.lit(1), *self.reader.group_columns, *self.reader.coordinate_columns)


class ByPosition(JoinedAccess):
    """Rows that are stored together share a bucket, whose table stays in the processor's cache.

    The position is the row's number in its Parquet file, whichever way Spark splits the files.
    """

    name = "joined by position"

    def _bucket_hash(self, rows: DataFrame) -> Column:
        stored = rows.metadataColumn("_metadata")
        block = F.shiftright(stored["row_index"], BLOCK_ROWS.bit_length() - 1)
        return F.xxhash64(stored["file_path"], block)
