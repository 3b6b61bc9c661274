"""This checkout beside the first release and a plain copy, on the ways that tables come in."""

import json
import os
import shutil
import statistics
import subprocess
import sys

from pyspark.sql import functions as F

import slabscan

from .measuring import ROOT, WORK, heading, install_packages, row, run_child, timed
from .on_spark import OUT, ROWS, check_output, job, session
from .tables import EPS, MIN_PTS, partitioned_table, skewed_table

BASELINE = "969a87e"
# What that release imports and this one does not.
BASELINE_PACKAGES = ("clevercsv==0.8.5", "regex==2026.12.32")
ROUNDS = int(os.environ.get("SLABSCAN_BENCHMARK_ROUNDS", "3"))
WARM_UP_ROWS = 5_000_000
CASES = (
    "behind a filter",
    "a catalog table",
    "partitioned Parquet",
    "after a join",
    "after a repartition",
    "the job on whole files",
)


def inputs(spark, rows):
    """Each as a function that gives its DataFrame."""
    narrow, partitioned = skewed_table("narrow", rows), partitioned_table(rows)
    spark.sql("DROP TABLE IF EXISTS points")
    spark.sql(f"CREATE TABLE points USING parquet LOCATION '{narrow}'")
    sensors = spark.range(1000).selectExpr("id AS sensor", "id * 0.5 AS height")

    def read(path=narrow):
        return spark.read.parquet(str(path))

    return {
        "behind a filter": lambda: read().where("id >= 0"),
        "a catalog table": lambda: spark.table("points"),
        "partitioned Parquet": lambda: read(partitioned),
        "after a join": lambda: (
            read().withColumn("sensor", F.col("id") % 1000).join(sensors, "sensor")
        ),
        "after a repartition": lambda: read().repartition(8),
    }


def works(spark, rows):
    """For each case, the copy and the clustering."""

    def copy(frame):
        return lambda: frame().withColumn("cluster", F.lit(0)).write.parquet(str(OUT))

    def dbscan(frame):
        def work():
            slabscan.dbscan(frame(), ["x", "y"], eps=EPS, min_pts=MIN_PTS).write.parquet(str(OUT))
            spark.catalog.clearCache()

        return work

    narrow = skewed_table("narrow", rows)
    return {
        **{name: (copy(frame), dbscan(frame)) for name, frame in inputs(spark, rows).items()},
        "the job on whole files": (copy(lambda: spark.read.parquet(str(narrow))), job(narrow)),
    }


def median_seconds(work):
    seconds = []
    for _ in range(ROUNDS):
        shutil.rmtree(OUT, ignore_errors=True)
        seconds.append(timed(work))
    return statistics.median(seconds)


def time_version(version, case):
    """Runs in a process of its own, with that version's code on its path."""
    is_current = version != BASELINE
    assert slabscan.__file__.startswith(str(ROOT if is_current else WORK / BASELINE))
    with session() as spark:
        for work in works(spark, WARM_UP_ROWS)[case][not is_current :]:
            shutil.rmtree(OUT, ignore_errors=True)
            work()
        seconds = list(map(median_seconds, works(spark, ROWS)[case][not is_current :]))
    check_output("xy", EPS)
    print(json.dumps(seconds))


def unpack_baseline():
    directory = WORK / BASELINE
    if not directory.exists():
        archive = subprocess.run(
            ["git", "archive", BASELINE], cwd=ROOT, capture_output=True, check=True
        )
        directory.mkdir()
        subprocess.run(
            ["tar", "-x", "--exclude=benchmarks"], cwd=directory, input=archive.stdout, check=True
        )
        install_packages(directory, BASELINE_PACKAGES)
    return directory


def seconds_of(version, case, **options):
    seconds = run_child(__name__, version, case, seconds=3600, **options)
    assert isinstance(seconds, list), f"{version}, {case}: {seconds}. See {WORK}/children.log."
    return seconds


def run():
    columns = "Input", "Copy (s)", f"{BASELINE} (s)", "Now (s)", "Speed-up", "To the copy"
    heading(f"{ROWS:,} skewed rows, beside commit {BASELINE}", *columns)
    old = unpack_baseline()
    for case in os.environ.get("SLABSCAN_BENCHMARK_CASES", ",".join(CASES)).split(","):
        plain, now = seconds_of("current", case)
        (before,) = seconds_of(BASELINE, case, cwd=old, PYTHONPATH=f"{old}{os.pathsep}{ROOT}")
        row(case, plain, before, now, before / now, now / plain)


if __name__ == "__main__":
    time_version(*sys.argv[1:])
