"""The benchmarks' inputs: generated points, and the public files under SLABSCAN_DATA."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from scipy.spatial import KDTree

SHAPES = ("uniform", "heavy-tailed", "variable-density")


class RealFile(NamedTuple):
    columns: tuple[str, ...]
    eps: float
    min_pts: int


def numbered(count):
    return tuple(f"x{index + 1}" for index in range(count))


# Degrees count as plane coordinates here, because not every peer has haversine.
REAL_FILES = {
    "uk_crime_2025": RealFile(("lat", "lon"), 0.002, 50),
    "gb_postcodes": RealFile(("easting", "northing"), 150.5, 10),
    "ncss_earthquakes": RealFile(("lat", "lon"), 0.010005, 20),
    "geonames_cities500": RealFile(("lat", "lon"), 0.200005, 10),
    "lidar_lone_star": RealFile(("x", "y", "z"), 0.1001, 10),
    "skin_segmentation": RealFile(("b", "g", "r"), 4.5, 20),
    "shuttle": RealFile(numbered(9), 4.5, 10),
    "optdigits": RealFile(numbered(64), 21.5, 5),
}


def real_path(name):
    return Path(os.environ["SLABSCAN_DATA"], "real", f"{name}.parquet")


def real_points(name):
    table = pq.read_table(real_path(name), columns=list(REAL_FILES[name].columns))
    return np.column_stack([column.to_numpy() for column in table.columns]).astype(np.float64)


def generate(shape, count, dimensions, seed):
    random = np.random.default_rng(seed)
    if shape == "uniform":
        return random.random((count, dimensions))
    if shape == "heavy-tailed":
        return random.standard_t(2, (count, dimensions))
    if shape == "variable-density":
        centres = random.random((40, dimensions))
        widths = 10 ** random.uniform(-2.7, -1.2, (40, 1))
        blob = random.integers(40, size=count)
        return centres[blob] + widths[blob] * random.standard_normal((count, dimensions))
    if shape == "skewed":
        return _towns(random, count, dimensions)
    raise ValueError(shape)


def _towns(random, count, dimensions):
    """Towns whose sizes follow Zipf's law, over a thin background. The same towns at any seed."""
    layout = np.random.default_rng(0)
    shares = 1 / np.arange(1, 2001)
    centres = layout.random((len(shares), dimensions)) * 1000
    widths = layout.uniform(0.3, 3, (len(shares), 1))
    town = random.choice(len(shares), count, p=shares / shares.sum())
    points = centres[town] + widths[town] * random.standard_normal((count, dimensions))
    rural = random.random(count) < 0.05
    points[rural] = random.random((rural.sum(), dimensions)) * 1000
    return points


def gps_tracks(count, seed):
    """Latitude and longitude in degrees: trips through one city, a fix every few seconds.

    Each trip begins with a stay at one of a few places, and then winds away from it.
    """
    random = np.random.default_rng(seed)
    places, trips = random.normal(0, 4000, (30, 2)), []
    while sum(map(len, trips)) < count:
        stay, way = random.integers(10, 300), random.integers(100, 1500)
        headings = random.uniform(0, 7) + np.cumsum(random.normal(0, 0.1, way))
        steps = random.choice([5, 15, 50]) * np.column_stack([np.cos(headings), np.sin(headings)])
        path = np.cumsum(np.vstack([np.zeros((stay, 2)), steps]), axis=0)
        trips.append(places[random.zipf(1.5) % 30] + path + random.normal(0, 4, path.shape))
    return (np.concatenate(trips)[:count] / [111_195, 85_000] + [40, 116.3]).round(6)


def eps_for(points, min_pts, core_share=0.8):
    """The Eps at which about that share of the points is core."""
    probes = points[:: max(1, len(points) // 2000)]
    distances, _ = KDTree(points, balanced_tree=False).query(probes, [min_pts])
    return float(f"{np.quantile(distances, core_share):.3g}")


def embeddings(count, dimensions, seed):
    """Unit vectors in float32: topics of about 20 texts each, some tight and some loose."""
    random = np.random.default_rng(seed)
    topics = random.standard_normal((count // 20, dimensions), np.float32)
    looseness = random.uniform(0.1, 0.8, (len(topics), 1)).astype(np.float32)
    topic = random.integers(len(topics), size=count)
    vectors = topics[topic] + looseness[topic] * random.standard_normal(
        (count, dimensions), np.float32
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
