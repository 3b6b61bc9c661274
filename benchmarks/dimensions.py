"""From 8 to 768 dimensions, and the inputs that were once far slower than their like."""

import os

import numpy as np
import sklearn.cluster
import sklearn.neighbors
from sklearn.metrics import pairwise_distances
from threadpoolctl import threadpool_limits

from slabscan.sklearn import DBSCAN

from .measuring import SEED, THREADS, heading, row, timed

ROWS, MIN_PTS = int(os.environ.get("SLABSCAN_BENCHMARK_ROWS", "20000")), 10
# By the rank of the neighbour whose typical distance is Eps.
DENSITIES = {"nearly all noise": 1, "mixed": MIN_PTS, "one cluster": 600}
TRIAL_ROWS = 200


def points_of(shape, dimensions, random):
    points = random.standard_normal((ROWS, dimensions))
    if shape == "clustered":
        blob = random.integers(40, size=ROWS)
        points = (
            random.standard_normal((40, dimensions))[blob]
            + points * random.uniform(0.1, 0.5, (40, 1))[blob]
        )
    return points.astype(np.float32)


def ours(points, eps, min_pts=MIN_PTS, threads=THREADS):
    estimator = DBSCAN(eps, min_samples=min_pts, n_jobs=threads)
    estimator.fit(points[:5000])
    return min(timed(lambda: estimator.fit(points)) for _ in range(2)), estimator


def scikit_learn(points, eps):
    """The faster of its two. The tree runs in full only if a trial shows that it may win."""

    def fit(algorithm):
        estimator = sklearn.cluster.DBSCAN(
            eps, min_samples=MIN_PTS, algorithm=algorithm, n_jobs=THREADS
        )
        return timed(lambda: estimator.fit(points)), algorithm

    brute, tree = fit("brute"), sklearn.neighbors.KDTree(points, leaf_size=30)
    trial = timed(lambda: tree.query_radius(points[:TRIAL_ROWS], eps)) * ROWS / TRIAL_ROWS / THREADS
    return min(brute, fit("kd_tree")) if trial < 1.5 * brute[0] else brute


def sweep():
    heading(f"{ROWS:,} points: speed-up over scikit-learn", "Dimensions", "Shape", *DENSITIES)
    random, ratios = np.random.default_rng(SEED), []
    for dimensions in (8, 12, 16, 20, 32, 128, 768):
        for shape in ("Gaussian", "clustered"):
            points, cells = points_of(shape, dimensions, random), []
            distances = np.sort(pairwise_distances(points[:200], points))
            for rank in DENSITIES.values():
                eps = float(np.quantile(distances[:, rank], 0.1 if rank == 1 else 0.5))
                with threadpool_limits(THREADS):
                    (seconds, _), (theirs, algorithm) = ours(points, eps), scikit_learn(points, eps)
                ratios.append(theirs / seconds)
                cells.append(
                    f"{ratios[-1]:.1f} ({seconds:.2g} s{', tree' * (algorithm != 'brute')})"
                )
            row(dimensions, shape, *cells)
    print(f"\nThe least speed-up is {min(ratios):.2f}.")


def hard_inputs(random):
    normal = random.standard_normal((20_000, 32))
    huge, sentinels = normal.copy(), normal.copy()
    huge[0], sentinels[:200] = 1e38, sentinels[:200] - 9999
    angles = random.uniform(0, 2 * np.pi, 200_000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * 1.0001
    yield "10,000 x 21, all within Eps", random.standard_normal((10_000, 21)), 100, 10
    yield "20,000 x 20 Gaussian", normal[:, :20], 3.2, 10
    yield "40,000 x 12 uniform", random.random((40_000, 12)), 0.52, 10
    yield "20,000 x 32 Gaussian", normal, 4.8, 10
    yield "the same with a row of 1e38", huge, 4.8, 10
    yield "the same with 1% near -9999", sentinels, 4.8, 10
    yield (
        "a blob, and a ring just beyond Eps",
        np.vstack([random.normal(0, 1e-5, (200_000, 2)), ring]),
        1,
        10,
    )
    yield "a million 3-D points, uniform", random.random((10**6, 3)), 0.32, 100_000
    yield "a million 3-D points, Gaussian", random.standard_normal((10**6, 3)), 1, 100_000


def cliffs():
    heading("Hard inputs, on one thread", "Input", "Eps", "MinPts", "Seconds", "Clusters")
    for name, points, eps, min_pts in hard_inputs(np.random.default_rng(SEED)):
        seconds, fitted = ours(points, eps, min_pts, threads=1)
        row(name, f"{eps:g}", f"{min_pts:,}", seconds, fitted.labels_.max() + 1)
