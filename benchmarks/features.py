"""The job with each feature, beside the plain job, in one warm session on local[2]."""

import json
import os
import shutil

import numpy as np

from slabscan.sklearn import HDBSCAN

from .measuring import WORK, heading, row
from .on_spark import OUT, ROWS, check_output, command, job, medians, session
from .tables import EPS, METRES_PER_UNIT, MIN_PTS, skewed_table

MIN_CLUSTER_SIZE, MAX_EPS = 100, 10 * EPS
HDBSCAN_FLAGS = ["--columns", "x,y", "--algorithm", "hdbscan", "--min-pts", MIN_PTS]
HDBSCAN_FLAGS += ["--min-cluster-size", MIN_CLUSTER_SIZE, "--max-eps", MAX_EPS]


def run():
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
