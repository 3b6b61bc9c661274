"""Apache Sedona's DBSCAN and slabscan, each from Parquet to Parquet on the same Spark."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

from .inputs import real_points
from .measuring import ROOT, THREADS, WORK, heading, install_packages, row, run_child, timed

# Sedona has no build for a later Spark, and this Spark fails on a later Java.
SPARK, SEDONA, JAVA = "4.1.4", "1.9.1", "21"
JAR = f"sedona-spark-shaded-4.1_2.13-{SEDONA}.jar"  # GraphFrames is inside
HOME = WORK / "sedona"
LIMIT_SECONDS = float(os.environ.get("SLABSCAN_SEDONA_LIMIT", "900"))
ROWS, WARM_UP_ROWS = 1_000_000, 100_000
SETTINGS = {"euclidean": (150.5, 10), "haversine": (150.5, 10)}


def install():
    """Its own Java, Spark and Sedona, ahead of this environment's."""
    if not (HOME / "java").exists():
        installer = shutil.which("micromamba") or "conda"
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [installer, "create", *options, "--prefix", HOME / "java", f"openjdk={JAVA}"],
            stdout=sys.stderr,
            check=True,
        )
    if not (HOME / JAR).exists():
        packages = [f"pyspark=={SPARK}", f"apache-sedona=={SEDONA}", "shapely", "attrs"]
        install_packages(HOME, packages)
        artifact = f"-Dartifact=org.apache.sedona:sedona-spark-shaded-4.1_2.13:{SEDONA}"
        subprocess.run(
            ["mvn", "-q", "dependency:copy", artifact, f"-DoutputDirectory={HOME}"],
            cwd=HOME,
            stdout=sys.stderr,
            check=True,
        )


def points_for(metric):
    """British postcodes. For haversine, their grid is laid on the globe at about its true size."""
    points = real_points("gb_postcodes")[:ROWS]
    if metric == "haversine":
        latitude = 49.8 + points[:, 1] / 111_195
        points = np.column_stack(
            [-2 + (points[:, 0] - 400_000) / 111_195 / np.cos(np.radians(latitude)), latitude]
        )
    return pd.DataFrame({"id": np.arange(ROWS), "x": points[:, 0], "y": points[:, 1]})


def differences(metric):
    ours, theirs = (
        pd.read_parquet(HOME / f"{name}-{metric}").sort_values("id")
        for name in ("dataframes", "sedona")
    )
    both = ours.merge(theirs, on="id", suffixes=("", "_theirs"), validate="one_to_one")
    pairs = both[both["is_core"]][["cluster", "cluster_theirs"]].drop_duplicates()
    rows = (both["is_core"] != both["isCore"]) | (
        (both["cluster"] < 0) != (both["cluster_theirs"] < 0)
    )
    return int(ROWS - len(both) + rows.sum() + 2 * len(pairs) - pairs.nunique().sum())


def beyond_the_ellipsoid():
    """Sedona measures on the WGS 84 ellipsoid, which is within 0.6% of our sphere."""
    from slabscan.sklearn import DBSCAN

    theirs, (eps, min_pts) = pd.read_parquet(HOME / "sedona-haversine"), SETTINGS["haversine"]
    is_core, surely, possibly = theirs["isCore"].to_numpy(), *np.zeros((2, ROWS), bool)
    for flags, factor in ((surely, 0.994), (possibly, 1.006)):
        ours = DBSCAN(eps * factor / 6_371_008.8, min_samples=min_pts, metric="haversine")
        flags[ours.fit(np.radians(theirs[["y", "x"]])).core_sample_indices_] = True
    return int((surely & ~is_core).sum() + (is_core & ~possibly).sum())


def run():
    install()
    title = f"A million postcodes on Spark {SPARK}, local[{THREADS}], warm"
    heading(
        title,
        "Metric",
        f"Sedona {SEDONA} (s)",
        "slabscan job (s)",
        "Speed-up",
        "`slabscan.dbscan` (s)",
        "Speed-up",
        "Its Spark jobs",
        "Differences",
    )
    variables = {
        "PYTHONPATH": f"{HOME}{os.pathsep}{ROOT}",
        "SPARK_HOME": str(HOME / "pyspark"),
        "JAVA_HOME": str(HOME / "java/lib/jvm"),
    }
    for metric in SETTINGS:
        rows = points_for(metric)
        rows.to_parquet(HOME / "input.parquet", row_group_size=ROWS // 8)
        rows[:WARM_UP_ROWS].to_parquet(HOME / "warm-up.parquet")
        job, dataframes, theirs = (
            run_child(__name__, tool, metric, seconds=LIMIT_SECONDS, **variables) for tool in TOOLS
        )
        if isinstance(theirs, str):
            row(metric, theirs, job[0], "", dataframes[0], "", dataframes[1], "")
        else:
            ours = (cell for taken, _ in (job, dataframes) for cell in (taken, theirs[0] / taken))
            row(metric, theirs[0], *ours, dataframes[1], differences(metric))
    if not isinstance(theirs, str):
        print(
            f"\nCore flags that 0.6% of Eps either way does not explain: {beyond_the_ellipsoid()}."
        )


def slabscan_job(metric, eps, min_pts):
    from slabscan.cli import main
    from slabscan.commands.spark import start_spark

    start_spark(f"local[{THREADS}]", {}, verbose=False)

    def cluster(source, target):
        flags = f"--columns y,x --metric {metric} --eps {eps} --min-pts {min_pts}".split()
        assert main(["cluster", "--input", source, "--output", target, *flags]) == 0

    return cluster


def slabscan_dataframes(metric, eps, min_pts):
    import slabscan
    from slabscan.commands.spark import start_spark

    spark = start_spark(f"local[{THREADS}]", {}, verbose=False)

    def cluster(source, target):
        rows = spark.read.parquet(source).where("id >= 0")
        rows = slabscan.dbscan(rows, ["y", "x"], eps=eps, min_pts=min_pts, metric=metric)
        rows.write.parquet(target)

    return cluster


def sedona(metric, eps, min_pts):
    from sedona.spark import SedonaContext
    from sedona.spark.stats import dbscan

    settings = {
        "spark.driver.extraClassPath": str(HOME / JAR),
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrator": "org.apache.sedona.core.serde.SedonaKryoRegistrator",
        "spark.sql.shuffle.partitions": str(4 * THREADS),
    }
    spark = SedonaContext.create(
        SedonaContext.builder().master(f"local[{THREADS}]").config(map=settings).getOrCreate()
    )
    spark.sparkContext.setCheckpointDir(str(HOME / "checkpoints"))

    def cluster(source, target):
        rows = spark.read.parquet(source).where("id >= 0")
        rows = rows.selectExpr("*", "ST_Point(x, y) AS geometry")
        dbscan(rows, eps, min_pts, "geometry", use_spheroid=metric == "haversine").drop(
            "geometry"
        ).write.parquet(target)

    return cluster


TOOLS = {"job": slabscan_job, "dataframes": slabscan_dataframes, "sedona": sedona}


def time_tool(name, metric):
    """Its seconds and Spark jobs, in a JVM of its own that one small run has warmed up."""
    from pyspark import SparkContext

    target, cluster = HOME / f"{name}-{metric}", TOOLS[name](metric, *SETTINGS[metric])
    context = SparkContext.getOrCreate()
    for source in ("warm-up", "input"):
        shutil.rmtree(target, ignore_errors=True)
        context.setJobGroup(source, source)
        taken = timed(partial(cluster, str(HOME / f"{source}.parquet"), str(target)))
    print(json.dumps([taken, len(context.statusTracker().getJobIdsForGroup("input"))]))


if __name__ == "__main__":
    time_tool(*sys.argv[1:])
