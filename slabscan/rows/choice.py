"""Chooses the way of row access for a table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from ..engine.caches import Caches
from ..engine.driver_shuffle import DriverStage
from ..engine.failures import explained_failures
from ..engine.query_plan import QueryPlan, in_any_order
from ..engine.records import ArrowBatches
from ..engine.resources import Resources, machine_memory
from ..engine.session import (
    SMALL_BATCHES,
    UNLIMITED_BATCHES,
    arrow_batch_bytes,
    is_classic,
    setting,
)
from ..engine.shuffle import Stage
from ..engine.spark_shuffle import SparkStage
from ..files.outputs import Output
from ..files.storage import LocalPath
from ..points.columns import PointColumns
from .access import OnDriver, RowAccess
from .arrow_files import ArrowFiles
from .joined import ByCoordinates, ByPosition, JoinedAccess

DRIVER_ROWS_SETTING = "spark.slabscan.driverRows"
# Any driver can take this much, which is no more than a sample.
_FEW_ROWS, _FEW_VALUES = 50_000, 400_000
# Up to here, the executors' fixed costs exceed the work. That grows quickly with the dimensions.
_MOST_ROWS, _MOST_ROWS_TIMES_DIMENSIONS_SQUARED = 2_000_000, 8_000_000
_MOST_VALUES, _LEAST_DRIVER_MEMORY = 4_000_000, 4 << 30


@contextmanager
def open_row_access(
    columns: PointColumns,
    resources: Resources,
    output: Output | None = None,
    allow_driver: bool = True,
) -> Iterator[RowAccess]:
    """The quickest way that suits the table and the output, set up to be scanned several times."""
    most = _most_rows_for_driver(resources.spark, columns.reader.dimensions) * allow_driver
    with Caches(StorageLevel.DISK_ONLY) as caches:
        access = _with_arrow(columns, resources, output) or _through_spark(
            columns, resources, output, most, caches
        )
        has_narrow_rows = isinstance(access, JoinedAccess) and not columns.reader.is_array
        limit = UNLIMITED_BATCHES if has_narrow_rows else SMALL_BATCHES
        with arrow_batch_bytes(resources.spark, limit):
            yield OnDriver(access) if 0 < access.rows <= most else access


def scan_once(
    columns: PointColumns,
    resources: Resources,
    output: Output | None,
    on_driver: bool,
    task: Callable[[ArrowBatches], Iterable[object]],
) -> Stage:
    """For points that have their keys and get no labels, so nothing need be counted or cached."""
    if access := _with_arrow(columns, resources, output):
        return (OnDriver(access) if on_driver else access).scan_arrow(task, 1)
    if not on_driver:
        return SparkStage.on_rows(columns.points, task)
    with explained_failures():
        return DriverStage(list(task(iter(columns.points.toArrow().to_batches()))))


def _with_arrow(
    columns: PointColumns, resources: Resources, output: Output | None
) -> RowAccess | None:
    if output is None or output.is_file or not isinstance(output.staged, LocalPath):
        return None
    return ArrowFiles.if_possible(columns, resources, output.staged)


def _through_spark(
    columns: PointColumns,
    resources: Resources,
    output: Output | None,
    few_rows: int,
    caches: Caches,
) -> RowAccess:
    points, plan = columns.points, QueryPlan.of(columns.points)
    has_positions = plan.is_cheap_to_repeat and plan.streams_parquet
    if plan.only_reorders and not plan.is_cheap_to_repeat:
        points = in_any_order(points)
        plan = QueryPlan.of(points)
    if not plan.is_cheap_to_repeat:
        caches.keep(points)
    with explained_failures():
        rows = points.count()
    # The labels of few rows fit the processor's cache in any order.
    if has_positions and rows > few_rows:
        with suppress(AnalysisException):
            return ByPosition(columns, points, rows, resources, output)
        # A view, or a join on column names, hides the files' metadata until it is optimised away.
        with suppress(AnalysisException):
            inlined = replace(columns, is_inlined=True)
            return ByPosition(inlined, inlined.points, rows, resources, output)
    return ByCoordinates(columns, points, rows, resources, output)


def _most_rows_for_driver(spark: SparkSession, dimensions: int) -> int:
    if given := setting(spark, DRIVER_ROWS_SETTING):
        return min(int(given), _MOST_VALUES // dimensions)
    few = min(_FEW_ROWS, _FEW_VALUES // dimensions)
    # A Connect client may be far from the data, and in cluster mode Python has little memory.
    is_roomy = (
        is_classic(spark)
        and setting(spark, "spark.submit.deployMode") != "cluster"
        and machine_memory() >= _LEAST_DRIVER_MEMORY
    )
    more = min(_MOST_ROWS, _MOST_ROWS_TIMES_DIMENSIONS_SQUARED // dimensions**2)
    return max(few, more) if is_roomy else few
