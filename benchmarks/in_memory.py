"""slabscan.sklearn.DBSCAN beside the other libraries, all on two threads."""

import os

import numpy as np

from .inputs import REAL_FILES, SHAPES, embeddings, eps_for, generate, real_points
from .measuring import SEED, WORK, geometric_mean, heading, row, run_child

PEERS = ("dbscan", "scikit-learn", "intelex", "mlpack")
LIMIT_SECONDS = float(os.environ.get("SLABSCAN_BENCHMARK_LIMIT", "20"))
START_SECONDS = 3


def measure(library, eps, min_pts, metric, seconds):
    arguments = (library, WORK / "points.npy", eps, min_pts, metric, WORK / f"{library}.npz")
    return run_child("benchmarks.one_library", *arguments, seconds=seconds)


def disagreement(library):
    """Rows that differ from ours in being core or noise, plus any core partition's surplus."""
    ours, theirs = (np.load(WORK / f"{name}.npz") for name in ("slabscan", library))
    labels, other, is_core = ours["labels"], theirs["labels"], ours["is_core"]
    differs = ((labels < 0) != (other < 0)) | (theirs["has_cores"] & (is_core != theirs["is_core"]))
    pairs = np.unique(labels[is_core] << 32 | other[is_core] & 0xFFFFFFFF)
    return int(
        differs.sum()
        + 2 * len(pairs)
        - len(np.unique(labels[is_core]))
        - len(np.unique(other[is_core]))
    )


def compare(name, points, eps, min_pts, metric="euclidean", peers=PEERS, always=()):
    """Prints a row. A peer is stopped once it cannot be the fastest, unless `always` wanted."""
    np.save(WORK / "points.npy", points)
    ours = measure("slabscan", eps, min_pts, metric, 10 * LIMIT_SECONDS)
    cells, finished, fastest = [], {}, LIMIT_SECONDS
    for peer in peers:
        allowed = LIMIT_SECONDS if peer in always else min(LIMIT_SECONDS, fastest)
        found = measure(peer, eps, min_pts, metric, allowed + START_SECONDS)
        if isinstance(found, str):
            cells.append(found)
            continue
        finished[peer], fastest = found, min(fastest, found["seconds"])
        differences = disagreement(peer)
        cells.append(
            f"{found['seconds']:.3g} s, {found['added'] >> 20} MB"
            + f", {differences} differ" * bool(differences)
        )
    ratio = fastest / ours["seconds"]
    memory = f"{ours['added'] / finished['dbscan']['added']:.2f}" if "dbscan" in finished else ""
    speed = f"{ratio:.1f}" if finished else f"over {ratio:.0f}"
    row(
        name,
        f"{eps:g}",
        min_pts,
        f"{ours['seconds']:.3g} s, {ours['added'] >> 20} MB",
        *cells,
        speed,
        memory,
    )
    return ratio


def table(title, peers):
    heading(title, "Input", "Eps", "MinPts", "slabscan", *peers, "Speed-up", "Memory to dbscan's")


def close(ratios):
    print(
        f"\nSpeed-up over the fastest peer: {geometric_mean(ratios):.1f} in the geometric mean, "
        f"{min(ratios):.1f} at least."
    )


def standard():
    table("Real files, and a million generated points", PEERS)
    ratios, shown = [], ("dbscan", "scikit-learn")
    for name, (columns, eps, min_pts) in REAL_FILES.items():
        if len(columns) <= 20 and "SLABSCAN_DATA" in os.environ:
            ratios.append(compare(name, real_points(name), eps, min_pts, always=shown))
    for dimensions in (2, 3, 5, 7):
        for shape in SHAPES:
            points = generate(shape, 10**6, dimensions, SEED)
            ratios.append(
                compare(f"{shape}, {dimensions}-D", points, eps_for(points, 10), 10, always=shown)
            )
    close(ratios)


def sweeps():
    peers, ratios = PEERS[:1], []
    table("Sweeps of Eps, MinPts and size, on variable-density points", peers)
    for dimensions in (2, 5):
        points = generate("variable-density", 10**6, dimensions, SEED + 1)
        usual = eps_for(points, 10)
        settings = [(usual * factor, 10) for factor in (0.1, 0.3, 3, 10)]
        settings += [(eps_for(points, min_pts), min_pts) for min_pts in (2, 100, 1000)]
        ratios += [
            compare(f"1,000,000, {dimensions}-D", points, *each, peers=peers) for each in settings
        ]
    for count, dimensions in [
        (10**4, 2),
        (10**5, 2),
        (2 * 10**7, 2),
        (10**4, 3),
        (10**5, 12),
        (10**5, 20),
    ]:
        points = generate("variable-density", count, dimensions, SEED + 2)
        ratios.append(
            compare(
                f"{count:,}, {dimensions}-D" + ", against scikit-learn" * (dimensions >= 8),
                points,
                eps_for(points, 10),
                10,
                peers=peers if dimensions < 8 else ("scikit-learn",),
            )
        )
    close(ratios)


def many_dimensions():
    peers, ratios = ("intelex", "scikit-learn"), []
    table("Embeddings", peers)
    for count, dimensions, metric, eps in [
        (50_000, 64, "euclidean", 0.5),
        (50_000, 384, "euclidean", 0.5),
        (50_000, 384, "euclidean", 1.0),
        (50_000, 768, "cosine", 0.1),
        (200_000, 64, "cosine", 0.1),
        (200_000, 768, "euclidean", 0.5),
    ]:
        points = embeddings(count, dimensions, SEED)
        ratios.append(compare(f"{count:,} x {dimensions}, {metric}", points, eps, 5, metric, peers))
    close(ratios)
