"""Borrows the user's session, and leaves it as it was found."""

import contextlib
import copy
import re
import threading
import weakref
from collections.abc import Iterator

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from .resources import is_classic

_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_CHEAP_STEP = re.compile(r"\W*(Project|Filter|LocalRelation|Range|Relation .* (parquet|orc)$)")

_changing_settings = threading.Lock()


@contextlib.contextmanager
def batch_bytes(spark: SparkSession, limit: int) -> Iterator[None]:
    """Limit the Arrow batches that the JVM sends to Python, for a while."""
    # A second caller would take the first one's value for the user's, so it changes nothing.
    if not _changing_settings.acquire(blocking=False):
        yield
        return
    try:
        before = spark.conf.get(_BATCH_BYTES, None)
        spark.conf.set(_BATCH_BYTES, str(limit))
        try:
            yield
        finally:
            if before is None:
                spark.conf.unset(_BATCH_BYTES)
            else:
                spark.conf.set(_BATCH_BYTES, before)
    finally:
        _changing_settings.release()


@contextlib.contextmanager
def kept_if_costly(rows: DataFrame) -> Iterator[DataFrame]:
    """Cache rows that are read several times, unless a scan is as cheap as the cache."""
    if _is_plain_scan(rows):
        yield rows
        return
    try:
        yield rows.persist(StorageLevel.DISK_ONLY)
    finally:
        _release([rows])


class Caches:
    """Cached stages that a lazy result still reads. They go when this object does."""

    def __init__(self) -> None:
        self._frames: list[DataFrame] = []
        self.release = weakref.finalize(self, _release, self._frames)
        self.release.atexit = False

    def keep(self, frame: DataFrame) -> DataFrame:
        self._frames.append(frame.persist(StorageLevel.MEMORY_AND_DISK_DESER))
        return frame

    def tie_to(self, result: DataFrame) -> DataFrame:
        """Stay alive as long as the result, or any DataFrame derived from it, does.

        Those refer to the result's plan under Connect, and to its session object otherwise.
        """
        if is_classic(result.sparkSession):
            holder = copy.copy(result.sparkSession)
            result = DataFrame(result._jdf, holder)
        else:
            holder = result._plan  # type: ignore[assignment]
        holder.slabscan_caches = [*getattr(holder, "slabscan_caches", []), self]  # type: ignore[attr-defined]
        return result


def _release(frames: list[DataFrame]) -> None:
    for frame in reversed(frames):
        # The session may have stopped, and its caches with it.
        with contextlib.suppress(Exception):
            frame.unpersist()


def _is_plain_scan(rows: DataFrame) -> bool:
    if not is_classic(rows.sparkSession):
        return False
    plan = rows._jdf.queryExecution().optimizedPlan().toString()
    above_any_cache = re.split(r"\W*InMemoryRelation", plan)[0]
    return all(map(_CHEAP_STEP.match, above_any_cache.splitlines()))
