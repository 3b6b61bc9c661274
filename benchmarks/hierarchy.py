"""slabscan.sklearn.HDBSCAN beside the other libraries, all on two threads."""

import os

import numpy as np

from .inputs import generate, real_points
from .measuring import SEED, TOO_SLOW, WORK, heading, rounded_down, row
from .one_library import measure

SETTINGS = 50, 10  # the least cluster size, and MinPts
PEERS = ("quitefastmst", "fast_hdbscan", "hdbscan", "scikit-learn")
# A peer is stopped once it has taken this many times as long as slabscan.
BOUND = float(os.environ.get("SLABSCAN_BENCHMARK_BOUND", "25"))


def inputs():
    """The slow peers are shown on a few."""
    if "SLABSCAN_DATA" in os.environ:
        yield "gb_postcodes", real_points("gb_postcodes")[:1_000_000], PEERS
        yield "uk_crime_2025", real_points("uk_crime_2025")[:1_000_000], PEERS[:2]
        yield "lidar_lone_star", real_points("lidar_lone_star"), PEERS[:2]
    yield "variable-density", generate("variable-density", 10**6, 2, SEED), PEERS
    for shape, dimensions in [
        ("uniform", 2),
        ("uniform", 3),
        ("heavy-tailed", 5),
        ("variable-density", 7),
    ]:
        yield shape, generate(shape, 10**6, dimensions, SEED), PEERS[:2]


def run():
    heading("HDBSCAN: seconds, and times as long as slabscan", "Input", "slabscan", *PEERS)
    for name, points, peers in inputs():
        np.save(WORK / "points.npy", points)
        ours, cells = measure("hdbscan", "slabscan", SETTINGS, 600)["seconds"], []
        for peer in peers:
            allowed = BOUND * ours
            found = measure("hdbscan", peer, SETTINGS, allowed)
            if isinstance(found, str):
                cells.append(
                    f"over {rounded_down(allowed / ours)} times" if found == TOO_SLOW else found
                )
            else:
                cells.append(f"{found['seconds']:.3g} ({found['seconds'] / ours:.1f} times)")
        row(
            f"{name}, {len(points):,} x {points.shape[1]}",
            ours,
            *cells,
            *[""] * (len(PEERS) - len(peers)),
        )
