"""Reads and borrows the settings of the user's session, where the platform allows it.

Serverless platforms refuse most settings, even to read them. No result depends on one.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
# Without a limit Spark does not measure a batch after every row, which doubles the cost of
# narrow rows. For records, small batches are quicker, since they stay in the processor's cache.
UNLIMITED_BATCHES, SMALL_BATCHES = 2**31 - 1, 1 << 20

_changing_settings = threading.RLock()


def is_classic(spark: SparkSession) -> bool:
    return "connect" not in type(spark).__module__


def setting(spark: SparkSession, name: str) -> str | None:
    try:
        return spark.conf.get(name, None)
    except PySparkException:
        return None


@contextmanager
def arrow_batch_bytes(spark: SparkSession, limit: int) -> Iterator[None]:
    """Limit the Arrow batches that the JVM sends to Python, and then put the setting back."""
    with ExitStack() as stack:
        # A second thread would take the first one's value for the user's, so it changes nothing.
        if _changing_settings.acquire(blocking=False):
            stack.callback(_changing_settings.release)
            with suppress(PySparkException):
                before = spark.conf.get(_BATCH_BYTES, None)
                spark.conf.set(_BATCH_BYTES, str(limit))
                stack.callback(_restore, spark, _BATCH_BYTES, before)
        yield


def _restore(spark: SparkSession, name: str, value: str | None) -> None:
    if value is None:
        spark.conf.unset(name)
    else:
        spark.conf.set(name, value)
