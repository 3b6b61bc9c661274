"""The job's own Spark session: quiet, tuned, and on loopback when it is local."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from ..engine.resources import machine_memory
from ..errors import SlabscanError
from .interrupts import starting_spark

HEAP_SHARE, LEAST_HEAP_MB, MOST_HEAP_MB = 0.35, 1024, 31 * 1024

# For any cluster, unless the user has set them.
DEFAULTS = {
    "spark.app.name": "slabscan",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.broadcastTimeout": "86400",
    # It takes the optimiser seconds on a wide table, and finds nothing.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    # Blocks of floats hardly compress.
    "spark.shuffle.compress": "false",
    "spark.rdd.compress": "false",
    "spark.buffer.size": str(1 << 20),
}
# A small job is over before the JVM's optimising compiler could pay for itself.
QUICK_START = {"spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"}


@contextmanager
def job_session(
    master: str | None, settings: dict[str, str], verbose: bool
) -> Iterator[SparkSession]:
    running = SparkSession.getActiveSession()
    spark = running or start_spark(master, settings, verbose)
    try:
        yield spark
    finally:
        if not running:
            spark.stop()


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def start_spark(master: str | None, settings: dict[str, str], verbose: bool) -> SparkSession:
    if master and master.startswith("sc://"):
        return _connect(master, settings)
    own = {} if is_submitted() else _launch_settings(master or "local[*]")
    given = {**own, **settings, **({"spark.master": master} if master else {})}
    _start_jvm(given, verbose)
    conf = SparkConf()
    local = _local_defaults(given.get("spark.master") or conf.get("spark.master"))
    for key, value in {**DEFAULTS, **local}.items():
        conf.setIfMissing(key, value)
    conf.setAll([*given.items(), ("spark.ui.showConsoleProgress", "false")])
    # A context that is stopped halfway leaves its temporary directories behind. A local one takes
    # only moments to start, but one on a cluster may wait in a queue.
    with starting_spark(postpone=bool(local)):
        return SparkSession.builder.config(conf=conf).getOrCreate()


def _connect(address: str, settings: dict[str, str]) -> SparkSession:
    spark = SparkSession.builder.remote(address).config(map={**settings}).getOrCreate()
    for key, value in DEFAULTS.items():
        if key.startswith("spark.sql.") and key not in settings:
            with suppress(PySparkException):  # serverless platforms refuse most settings
                spark.conf.set(key, value)
    return spark


def _launch_settings(master: str) -> dict[str, str]:
    """What only we can set, when spark-submit has not started the JVM."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise SlabscanError(
            "slabscan needs Java 25, and there is none. Install it, or set JAVA_HOME."
        )
    heap = min(max(int(HEAP_SHARE * machine_memory()) >> 20, LEAST_HEAP_MB), MOST_HEAP_MB)
    if master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ["PYSPARK_PYTHON"] = sys.executable
    return {
        "spark.master": master,
        "spark.driver.memory": f"{heap}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    }


def _local_defaults(master: str | None) -> dict[str, str]:
    if not (master or "local").startswith("local"):
        return {}
    return {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.maxResultSize": "0",
    }


def _start_jvm(settings: dict[str, str], verbose: bool) -> None:
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    if verbose:
        SparkContext._ensure_initialized(conf=conf)
        return
    with _without_stderr():
        SparkContext._ensure_initialized(conf=conf)
    jvm: Any = SparkContext._jvm
    # Spark installs its default log settings on first use, which would undo ours.
    jvm.org.apache.spark.SparkConf(False).log()
    log4j = jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setAllLevels("", log4j.Level.OFF)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """A JVM started in here keeps its banners to itself, unless it fails to start."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception:
            log.seek(0)
            said = log.read().decode(errors="replace").strip()[-600:]
            raise SlabscanError(
                f"Spark did not start. slabscan needs Java 25. Spark said:\n{said}"
            ) from None
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
