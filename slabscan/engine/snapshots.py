"""Copies of DataFrames that no longer depend on what they were computed from."""

from contextlib import suppress

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from .failures import explained_failures
from .session import is_classic

# The driver's copy survives the loss of any executor, but Spark plans slowly around a large one.
MOST_VALUES_ON_DRIVER = 500_000


def snapshot(rows: DataFrame, values: int | None) -> DataFrame:
    """A cache would not do, since Spark refills it from the source after a write to that.

    `values` is an upper bound on rows times columns, if one is known.
    """
    with explained_failures():
        if (values is None or values > MOST_VALUES_ON_DRIVER) and _can_checkpoint(rows):
            return rows.localCheckpoint(storageLevel=StorageLevel.MEMORY_AND_DISK_2)
        return rows.sparkSession.createDataFrame(rows.toArrow(), rows.schema)


def frame_of(spark: SparkSession, rows: pa.Table) -> DataFrame:
    return spark.createDataFrame(rows if len(rows) else [], from_arrow_schema(rows.schema))


def _can_checkpoint(rows: DataFrame) -> bool:
    """Serverless platforms may refuse."""
    if is_classic(rows.sparkSession):
        return True
    with suppress(PySparkException, NotImplementedError):
        rows.sparkSession.range(0).localCheckpoint()
        return True
    return False
