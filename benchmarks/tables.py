"""The Spark suites' tables, written once and kept in the work directory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from .inputs import generate
from .measuring import SEED, THREADS, WORK

FILE_ROWS, TINY_FILE_ROWS = 2_500_000, 50
# Skewed points lie in a square of side 1,000. At this Eps and 20 million, about 60% are clustered.
EPS, MIN_PTS = 0.05, 10
METRES_PER_UNIT = 1000


def skewed_table(variant, rows):
    directory = WORK / f"{variant}-{rows}-{SEED}"
    file_rows = TINY_FILE_ROWS if variant == "tiny-files" else FILE_ROWS
    if not directory.exists():
        unfinished = directory.with_suffix(".unfinished")
        unfinished.mkdir(exist_ok=True)

        def write(first):
            part = pa.table(_columns(variant, first, min(file_rows, rows - first)))
            if variant == "csv":
                pyarrow.csv.write_csv(part, unfinished / f"{first:010}.csv")
            else:
                pq.write_table(part, unfinished / f"{first:010}.parquet")

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(write, range(0, rows, file_rows)))
        unfinished.rename(directory)
    return directory


def partitioned_table(rows):
    """The narrow table's files, two to a day."""
    directory = WORK / f"partitioned-{rows}-{SEED}"
    for number, file in enumerate(sorted(skewed_table("narrow", rows).iterdir())):
        link = directory / f"day={number // 2}" / file.name
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(file)
    return directory


def _columns(variant, first, count):
    random = np.random.default_rng([SEED, first])
    points = generate("skewed", count, 3 if variant in ("3-D", "cosine") else 2, random)
    if variant == "float32":  # nothing else, so that a billion rows fit a small disk
        return dict(zip("xy", points.T.astype(np.float32, order="C"), strict=True))
    ids = np.arange(first, first + count)
    if variant == "haversine":
        points = points * METRES_PER_UNIT / 111_195
    if variant == "cosine":  # the same plane, seen from far away
        points[:, :2] = generate("skewed", count, 2, random)
        points[:, 2] = 10_000
    if variant == "tiny groups":  # of 20 rows, each a few Eps across
        points = points[np.arange(count) // 20 * 20] + random.normal(size=(count, 2)) * EPS / 2
    columns = {"id": ids, **dict(zip("xyz", points.T, strict=False))}
    if variant == "wide":
        columns |= {f"real{n}": random.random(count) for n in range(8)}
        columns |= {f"whole{n}": random.integers(10**n, size=count) for n in range(1, 9)}
        words = pa.array([f"category {n}" for n in range(1000)])
        columns |= {f"text{n}": words.take(random.integers(1000, size=count)) for n in range(4)}
    if variant == "timed":  # over one day
        columns["t"] = pa.array(random.integers(86_400_000, size=count), pa.timestamp("ms", "UTC"))
    if variant == "weights":
        columns["w"] = random.uniform(0, 2, count)
    if variant.endswith("groups"):
        columns["g"] = ids // 20 if variant == "tiny groups" else ids * 0
    return columns
