"""slabscan.sklearn.DBSCAN beside the other libraries, all on two threads."""

import os

import numpy as np

from slabscan.space import EARTH_RADIUS

from .inputs import REAL_FILES, SHAPES, embeddings, eps_for, generate, gps_tracks, real_points
from .measuring import SEED, TOO_SLOW, WORK, geometric_mean, heading, rounded_down, row
from .one_library import measure
from .sentences import sentence_embeddings

PEERS = ("dbscan", "scikit-learn", "intelex", "mlpack")
LIMIT_SECONDS = float(os.environ.get("SLABSCAN_BENCHMARK_LIMIT", "20"))
# The first peer may always take this many times as long as slabscan.
BOUND = 16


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
    """Prints a row, and returns the speed-up and whether that is only a lower bound.

    A peer is stopped once it cannot be the fastest, unless it is `always` wanted.
    """
    np.save(WORK / "points.npy", points)
    settings = eps, min_pts, metric
    ours = measure("dbscan", "slabscan", settings, 10 * LIMIT_SECONDS)
    cells, finished, fastest = [], {}, max(LIMIT_SECONDS, BOUND * ours["seconds"])
    for peer in peers:
        allowed = max(LIMIT_SECONDS, fastest) if peer in always else fastest
        found = measure("dbscan", peer, settings, allowed)
        if isinstance(found, str):
            cells.append(f"over {rounded_down(allowed)} s" if found == TOO_SLOW else found)
            continue
        finished[peer], fastest = found, min(fastest, found["seconds"])
        differences = found["has_labels"] and disagreement(peer)
        cells.append(describe(found) + f", {differences} differ" * bool(differences))
    ratio = fastest / ours["seconds"]
    speed = f"{ratio:.1f}" if finished else f"over {rounded_down(ratio)}"
    row(name, f"{eps:g}", min_pts, describe(ours), *cells, speed)
    return ratio, not finished


def describe(found):
    return f"{found['seconds']:.3g} s, {found['added'] >> 20} MB"


def table(title, peers):
    heading(title, "Input", "Eps", "MinPts", "slabscan", *peers, "Speed-up")


def close(results):
    """Lower bounds are left out of the mean."""
    ratios = [ratio for ratio, is_bound in results if not is_bound]
    print(
        f"\nSpeed-up on the {len(ratios)} inputs on which a peer finished: "
        f"{rounded_down(geometric_mean(ratios))} in the geometric mean, "
        f"{rounded_down(min(ratios))} at least."
    )


def standard():
    table("Real files, and generated points", PEERS)
    ratios, shown = [], ("dbscan", "scikit-learn")
    for name, (columns, eps, min_pts) in REAL_FILES.items():
        if len(columns) <= 20 and "SLABSCAN_DATA" in os.environ:
            ratios.append(compare(name, real_points(name), eps, min_pts, always=shown))
    fixes = np.radians(gps_tracks(200_000, SEED))
    for metres, min_pts in [(20, 10), (100, 50)]:
        name, eps = f"GPS tracks, {metres} m", metres / EARTH_RADIUS
        ratios.append(compare(name, fixes, eps, min_pts, "haversine"))
    for dimensions in (2, 3, 4, 5, 7):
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
    for count, dimensions in [(10**4, 2), (10**5, 2), (2 * 10**7, 2), (10**4, 3)]:
        points = generate("variable-density", count, dimensions, SEED + 2)
        ratios.append(
            compare(f"{count:,}, {dimensions}-D", points, eps_for(points, 10), 10, peers=peers)
        )
    close(ratios)


def many_dimensions():
    peers, ratios = ("faiss", "scikit-learn"), []
    table("Embeddings, by cosine", peers)
    sentences = sentence_embeddings(50_000)
    for name, points, eps in [
        *(("sentences", sentences, eps) for eps in (0.05, 0.15, 0.3)),
        ("generated", embeddings(50_000, 768, SEED), 0.1),
    ]:
        name = f"{name}, {len(points):,} x {points.shape[1]}, {points.nbytes >> 20} MB"
        ratios.append(compare(name, points, eps, 5, "cosine", peers))
    close(ratios)
