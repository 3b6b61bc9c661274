"""The job beside a plain Spark copy of the same table, in one warm session on local[2]."""

import contextlib
import io
import json
import os
import shutil
import statistics

import numpy as np
import pyarrow.dataset
from pyspark.sql import functions as F

from slabscan.cli import main
from slabscan.commands.spark import start_spark
from slabscan.sklearn import DBSCAN, HDBSCAN

from .measuring import THREADS, WORK, heading, row, timed
from .tables import EPS, METRES_PER_UNIT, MIN_PTS, TINY_FILE_ROWS, skewed_table

ROWS = int(os.environ.get("SLABSCAN_BENCHMARK_ROWS", "20000000"))
TINY_FILES = 4000
ROUNDS = 3
MIN_CLUSTER_SIZE, MAX_EPS = 100, 10 * EPS
HDBSCAN_FLAGS = ["--columns", "x,y", "--algorithm", "hdbscan", "--min-pts", MIN_PTS]
HDBSCAN_FLAGS += ["--min-cluster-size", MIN_CLUSTER_SIZE, "--max-eps", MAX_EPS]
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


def features():
    narrow, model = skewed_table("narrow", ROWS), WORK / "model"
    earlier = WORK / "earlier-model"
    # Each Eps gives a neighbourhood of the same area as the Euclidean one.
    works = {
        "euclidean": job(narrow),
        "manhattan": job(narrow, "--metric", "manhattan", "--eps", EPS * (np.pi / 2) ** 0.5),
        "chebyshev": job(narrow, "--metric", "chebyshev", "--eps", EPS * (np.pi / 4) ** 0.5),
        "haversine": job(
            skewed_table("haversine", ROWS),
            "--columns",
            "y,x",
            "--metric",
            "haversine",
            "--eps",
            EPS * METRES_PER_UNIT,
        ),
        "cosine": job(
            skewed_table("cosine", ROWS),
            "--metric",
            "cosine",
            "--columns",
            "x,y,z",
            "--eps",
            (EPS / 10_000) ** 2 / 2,
        ),
        "weights": job(skewed_table("weights", ROWS), "--weight", "w"),
        "one group": job(skewed_table("huge groups", ROWS), "--group-by", "g"),
        "groups of 20 rows": job(skewed_table("tiny groups", ROWS), "--group-by", "g"),
        "predict": lambda: command("predict", "--model", model, "--input", narrow),
        "--time": job(
            skewed_table("timed", ROWS), "--time", "t", "--within", "4h", "--eps", EPS * 3**0.5
        ),
        "--previous": job(narrow, "--previous", earlier),
        "the table of clusters": job(narrow, "--clusters", WORK / "clusters", "--overwrite"),
        "outlines": job(narrow, "--clusters", WORK / "clusters.geoparquet", "--overwrite"),
        "five Eps": job(narrow, "--eps", ",".join(str(EPS * n / 10) for n in (10, 8, 6, 5, 4))),
        "--report": job(narrow, "--report", WORK / "report.html", "--overwrite"),
    }
    works["HDBSCAN"] = lambda: command("cluster", "--input", narrow, *HDBSCAN_FLAGS)
    wanted = os.environ.get("SLABSCAN_BENCHMARK_CASES", ",".join(works)).split(",")
    works = {name: work for name, work in works.items() if name in ("euclidean", *wanted)}
    heading(f"Features, on {ROWS:,} rows", "Job", "Seconds", "To euclidean", "Noise")
    noise = {}

    def noting(name):
        works[name]()
        noise[name] = json.loads((OUT / "_summary.json").read_text())["noise"] / ROWS

    with session():
        shutil.rmtree(OUT, ignore_errors=True)
        job(narrow, "--save-model", model, "--overwrite")()
        job(narrow, "--where", "id % 10 > 0", "--save-model", earlier, "--overwrite")()
        seconds = medians(*(lambda name=name: noting(name) for name in works))
    if "HDBSCAN" in works:
        check_output("xy", HDBSCAN(MIN_CLUSTER_SIZE, MIN_PTS, max_eps=MAX_EPS))
    for name, taken in zip(works, seconds, strict=True):
        row(name, taken, taken / seconds[0], f"{noise[name]:.0%}")
