"""Copies of DataFrames that no longer depend on what they were computed from."""

from contextlib import suppress

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from .failures import explained_failures
from .session import is_classic

# The driver's copy survives the loss of any executor, but Spark plans slowly around a large one.
MOST_VALUES_ON_DRIVER = 500_000


def snapshot(rows: DataFrame, values: int) -> DataFrame:
    """A cache would not do, since Spark refills it from the source after a write to that.

    `values` is an upper bound on rows times columns.
    """
    with explained_failures():
        if values > MOST_VALUES_ON_DRIVER and _can_checkpoint(rows):
            return _checkpoint(rows)
        copy = rows.toArrow() if hasattr(type(rows), "toArrow") else rows.collect()
        return rows.sparkSession.createDataFrame(copy, rows.schema)


def _checkpoint(rows: DataFrame) -> DataFrame:
    if rows.sparkSession.version < "4":
        return rows.localCheckpoint()
    return rows.localCheckpoint(storageLevel=StorageLevel.MEMORY_AND_DISK_2)


def _can_checkpoint(rows: DataFrame) -> bool:
    """Connect could not before Spark 4, and serverless platforms may refuse."""
    if is_classic(rows.sparkSession):
        return True
    with suppress(PySparkException, NotImplementedError):
        rows.sparkSession.range(0).localCheckpoint()
        return True
    return False
