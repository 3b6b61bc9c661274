"""Turns the Spark failures whose cause we know into short errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyarrow import ArrowException
from pyspark.errors import PySparkException

from ..errors import InputError, SlabscanError, root_cause

SETUP_MARK = "[slabscan setup] "
CHANGED_INPUT = (
    "The input has changed: it gave other rows when it was read again, so the labels no longer "
    "fit. Cluster it again, from a saved copy if it keeps changing."
)
# About one in 100,000 runs on ten billion rows will meet this.
HASH_COLLISION = (
    "Two points with different labels have the same 64-bit hash. Name the columns in another "
    "order, which gives other hashes."
)

_INSTALL = "Install the same slabscan on every executor, or ship it with --archives."
_KNOWN = (
    (re.escape(SETUP_MARK) + r"(The driver has slabscan \d.*)", SlabscanError, rf"\1 {_INSTALL}"),
    (
        r"No module named '(slabscan|numba|numpy|pyarrow|pandas|filelock|rtree|scipy|shapely"
        r"|contourpy)'",
        SlabscanError,
        rf"An executor's Python has no \1. {_INSTALL}",
    ),
    (
        r"No module named '(laspy|lazrs|pyogrio)'",
        SlabscanError,
        r"An executor's Python has no \1. Install slabscan[geo] on every executor.",
    ),
    (re.escape(CHANGED_INPUT), InputError, CHANGED_INPUT),
    (re.escape(HASH_COLLISION), SlabscanError, HASH_COLLISION),
    (r"possible the underlying files have been updated", InputError, CHANGED_INPUT),
    (
        r"bigger than spark.driver.maxResultSize",
        SlabscanError,
        "There are more clusters than the driver may collect. Raise spark.driver.maxResultSize "
        "and the driver's memory, or raise MinPts.",
    ),
    (
        r"java\.lang\.OutOfMemoryError",
        SlabscanError,
        "Spark ran out of memory. Raise spark.executor.memory, or on one machine "
        "spark.driver.memory.",
    ),
    (
        r"ExecutorLostFailure|FetchFailedException",
        SlabscanError,
        "Spark lost its executors more often than it retries. Their logs say why. If they ran out "
        "of memory, raise spark.executor.memory and spark.executor.memoryOverhead.",
    ),
)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """While a path or table is being opened, whatever Spark objects to is about that."""
    try:
        yield
    except (PySparkException, Py4JJavaError, ArrowException) as error:
        raise InputError(f"Cannot open {subject}: {root_cause(error)}") from error


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except SlabscanError:
        raise
    except Exception as error:
        for pattern, kind, explanation in _KNOWN:
            if match := re.search(pattern, str(error)):
                raise kind(match.expand(explanation)) from None
        raise
