"""Start-up: a small job beside a bare PySpark copy, the help text, and the first compilation."""

import shutil
import statistics
import subprocess
import sys
import tempfile

import pandas as pd

from slabscan.commands.spark import QUICK_START

from .inputs import eps_for, generate
from .measuring import SEED, WORK, child_environment, heading, row, timed

ROUNDS = 3
COPY = f"""
import sys
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False)
spark = builder.config(map={QUICK_START}).getOrCreate()
spark.read.load(sys.argv[1], sys.argv[2], header=True).write.parquet(sys.argv[3])
"""
FIRST_RUN = """
import time, numpy, slabscan.sklearn, slabscan.local_clustering.arrays.duplicates
points, started = numpy.random.random((1000, 2)), time.perf_counter()
slabscan.local_clustering.arrays.duplicates.distinct_rows(points)
slabscan.sklearn.DBSCAN(0.03).fit(points)
print(time.perf_counter() - started)
"""
NEW_WORKER = """
import time, numpy, pandas, pyarrow, pyspark.worker
started = time.perf_counter()
from slabscan.pipeline.cluster import Slab, cluster_slab
from slabscan.local_clustering.kernels import KERNELS
imported = time.perf_counter()
cluster_slab(Slab(numpy.random.random((1000, 2)), 0.03, 5), KERNELS["exact"])
print(imported - started, time.perf_counter() - imported)
"""


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=child_environment(**variables), capture_output=True, check=True
    ).stdout


def seconds(*arguments):
    shutil.rmtree(WORK / "out", ignore_errors=True)
    return timed(lambda: python(*arguments))


def run():
    points = generate("variable-density", 10_000, 2, SEED)
    rows = pd.DataFrame(points, columns=["x", "y"])
    rows.to_csv(WORK / "small.csv")
    rows.to_parquet(WORK / "small.parquet")
    python("-m", "slabscan", "compile")
    heading("Start-up", "Command", "Seconds", "Bare PySpark copy (s)", "Ratio")
    for form in ("parquet", "csv"):
        source, out = WORK / f"small.{form}", WORK / "out"
        flags = [
            "--input",
            source,
            "--output",
            out,
            "--columns",
            "x,y",
            "--eps",
            eps_for(points, 10),
            "--min-pts",
            10,
        ]
        rounds = [
            (seconds("-m", "slabscan", "cluster", *flags), seconds("-c", COPY, source, form, out))
            for _ in range(ROUNDS)
        ]
        ours, copy = map(statistics.median, zip(*rounds, strict=True))
        row(f"`slabscan cluster`, 10,000 rows of {form}", ours, copy, ours / copy)
    row(
        "`slabscan --help`",
        statistics.median(seconds("-m", "slabscan", "--help") for _ in range(5)),
        "",
        "",
    )
    starts = [map(float, python("-c", NEW_WORKER).split()) for _ in range(5)]
    imports, kernels = map(statistics.median, zip(*starts, strict=True))
    row("A new Python worker: imports beyond PySpark's own", imports, "", "")
    row("A new Python worker: loading the compiled kernels", kernels, "", "")
    with tempfile.TemporaryDirectory() as empty:
        row(
            "Compiling in the first run",
            float(python("-c", FIRST_RUN, SLABSCAN_CACHE=empty)),
            "",
            "",
        )
