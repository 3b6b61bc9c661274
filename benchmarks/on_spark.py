"""The job beside a plain Spark copy of the same table, in one warm session on local[2]."""

import contextlib
import io
import os
import shutil
import statistics

import numpy as np
import pyarrow.dataset
from pyspark.sql import functions as F

from slabscan.cli import main
from slabscan.commands.spark import start_spark
from slabscan.sklearn import DBSCAN

from .measuring import THREADS, WORK, heading, row, timed
from .tables import EPS, MIN_PTS, TINY_FILE_ROWS, skewed_table

ROWS = int(os.environ.get("SLABSCAN_BENCHMARK_ROWS", "20000000"))
TINY_FILES = 4000
ROUNDS = 3
OUT = WORK / "out"


@contextlib.contextmanager
def session():
    spark = start_spark(f"local[{THREADS}]", {}, verbose=False)
    yield spark
    spark.stop()


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*map(str, arguments), "--output", str(OUT)]) == 0


def job(source, *more):
    settings = ["--columns", "x,y", "--eps", EPS, "--min-pts", MIN_PTS]
    return lambda: command("cluster", "--input", source, *settings, *more)


def copy(spark, source):
    def read():
        if source.name.startswith("csv"):
            return spark.read.csv(str(source), header=True)
        return spark.read.parquet(str(source))

    return lambda: read().withColumn("cluster", F.lit(0)).write.parquet(str(OUT))


def medians(*works):
    """They take turns, after a first round that only warms up. The last one's output stays."""
    rounds = []
    for _ in range(ROUNDS + 1):
        rounds.append([])
        for work in works:
            shutil.rmtree(OUT, ignore_errors=True)
            rounds[-1].append(timed(work))
    return [statistics.median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def check_output(columns, method, count=ROWS):
    """`method` is an estimator, or the Eps of DBSCAN."""
    estimator = DBSCAN(method, min_samples=MIN_PTS) if isinstance(method, float) else method
    rows = pyarrow.dataset.dataset(OUT).to_table([*columns, "cluster"])
    expected = estimator.fit_predict(np.column_stack([rows[name] for name in columns]))
    assert len(rows) == count
    assert np.array_equal(rows["cluster"], expected)


def against_the_copy():
    heading("The job, from files to Parquet", "Input", "Rows", "Copy (s)", "slabscan (s)", "Ratio")
    with session() as spark:
        for name, variant, rows, flags in [
            ("id, x, y", "narrow", ROWS, []),
            ("3-D points", "3-D", ROWS, ["--columns", "x,y,z", "--eps", 6 * EPS]),
            ("20 further columns", "wide", ROWS, []),
            ("from CSV", "csv", ROWS, []),
            ("id, x, y, by Spark's own writer", "narrow", ROWS, ["--option", "mergeSchema=true"]),
        ]:
            compare(spark, name, variant, rows, flags)


def many_files():
    heading("The job on small files", "Input", "Rows", "Copy (s)", "slabscan (s)", "Ratio")
    name, rows = f"{TINY_FILES:,} files", TINY_FILES * TINY_FILE_ROWS
    with session() as spark:
        compare(spark, name, "tiny-files", rows, [])
        compare(spark, f"{name}, by Spark", "tiny-files", rows, ["--option", "mergeSchema=true"])


def compare(spark, name, variant, rows, flags):
    source = skewed_table(variant, rows)
    plain, ours = medians(copy(spark, source), job(source, *flags))
    check_output(*(("xyz", 6 * EPS) if variant == "3-D" else ("xy", EPS)), rows)
    row(name, f"{rows:,}", plain, ours, ours / plain)
