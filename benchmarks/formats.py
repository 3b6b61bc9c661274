"""The job on wide text, on WKB and on LAZ tiles, each beside the least that it could cost."""

import laspy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from .inputs import embeddings
from .measuring import SEED, WORK, heading, row
from .on_spark import OUT, ROWS, check_output, copy, job, medians, session
from .tables import EPS, skewed_table

WIDE_ROWS, WIDE_COLUMNS = 1000, 1024


def converted(name, write):
    """The narrow table's files, each written in another format."""
    directory = WORK / f"{name}-{ROWS}-{SEED}"
    if not directory.exists():
        unfinished = directory.with_suffix(".unfinished")
        unfinished.mkdir(exist_ok=True)
        for file in skewed_table("narrow", ROWS).iterdir():
            write(pq.read_table(file), unfinished / file.name)
        unfinished.rename(directory)
    return directory


def write_wkb(rows, path):
    shapes = shapely.to_wkb(shapely.points(rows["x"].to_numpy(), rows["y"].to_numpy()))
    pq.write_table(pa.table({"id": rows["id"], "geometry": shapes}), path)


def write_laz(rows, path):
    """Point format 1, with the attributes that an airborne scan fills."""
    header, random = laspy.LasHeader(point_format=1), np.random.default_rng(SEED)
    header.scales = [1e-5, 1e-5, 0.01]
    tile = laspy.LasData(header)
    tile.x, tile.y = rows["x"].to_numpy(), rows["y"].to_numpy()
    tile.z, tile.gps_time = random.uniform(0, 30, len(rows)), rows["id"].to_numpy() / 1e5
    tile.intensity = random.integers(4096, size=len(rows))
    tile.classification = random.integers(1, 7, size=len(rows))
    tile.write(path.with_suffix(".laz"))


def read_tiles(directory):
    return lambda: [len(laspy.read(tile).x) for tile in directory.iterdir()]


def run():
    wide, narrow = WORK / "csv-wide.csv", skewed_table("narrow", ROWS)
    vectors = pd.DataFrame(embeddings(WIDE_ROWS, WIDE_COLUMNS, SEED)).add_prefix("e")
    vectors.to_csv(wide, index=False)
    wkb, tiles = converted("wkb", write_wkb), converted("laz", write_laz)
    heading("Formats", "Input", "Beside", "That (s)", "slabscan (s)", "Ratio")
    with session() as spark:
        plain, ours = medians(copy(spark, wide), job(wide, "--columns", "e*", "--eps", 0.7))
        assert len(pq.read_table(OUT, columns=["cluster"])) == WIDE_ROWS
        row(f"{WIDE_ROWS:,} x {WIDE_COLUMNS:,} as CSV", "Spark's copy", plain, ours, ours / plain)
        plain, as_wkb, reading, as_laz = medians(
            job(narrow), job(wkb, "--columns", "geometry"), read_tiles(tiles), job(tiles)
        )
        check_output("xy", EPS)
        row(f"{ROWS:,} points as WKB", "the job on x and y", plain, as_wkb, as_wkb / plain)
        both = plain + reading
        row(f"{ROWS:,} points as LAZ", "that job and laspy's reading", both, as_laz, as_laz / both)
