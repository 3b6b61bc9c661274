"""Each kernel on each labelled set, beside scikit-learn. Also draws the pictures in the docs."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.cluster import DBSCAN, Birch, KMeans
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.metrics import adjusted_rand_score as ari

from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.slab import Slab
from slabscan.partitioning.plan import Leaf
from slabscan.pipeline.choosing_eps import auto_eps, density_regions
from slabscan.sklearn import HDBSCAN
from slabscan.space import EARTH_RADIUS
from tests import stages
from tests.scenes import three_densities

from .measuring import ROOT, heading, row

MIN_PTS = 5
PICTURES = ROOT / "docs/images"


def load(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1].copy(), table[:, -1]


def suggested_eps(points, min_pts=MIN_PTS):
    return auto_eps(stages.curve_of(points, min_pts).distances, stages.space_of(points))


def methods(points, eps, classes):
    """Each gives its labels and its number of range queries."""

    def ours(kernel):
        found = cluster_slab(Slab(points, eps, MIN_PTS), kernel)
        return found.labels, found.queries

    for name, kernel in KERNELS.items():
        yield name, lambda kernel=kernel: ours(kernel)
    yield (
        "scikit-learn DBSCAN",
        lambda: (DBSCAN(eps, min_samples=MIN_PTS).fit_predict(points), len(points)),
    )
    yield "KMeans", lambda: (KMeans(classes, random_state=0).fit_predict(points), "")
    yield "BIRCH", lambda: (Birch(threshold=eps / 2, n_clusters=classes).fit_predict(points), "")


def run():
    warnings.simplefilter("ignore")
    heading(
        "Labelled sets",
        "Set",
        "Eps",
        "Method",
        "ARI",
        "AMI",
        "ARI to exact",
        "Clusters",
        "Noise",
        "Range queries",
        "ms",
    )
    for path in sorted(Path(os.environ["SLABSCAN_DATA"], "labelled").glob("*.csv")):
        points, truth = load(path)
        eps, exact = suggested_eps(points), None
        for name, method in methods(points, eps, len(set(truth) - {-1})):
            method()
            started = time.perf_counter()
            labels, queries = method()
            milliseconds = 1000 * (time.perf_counter() - started)
            title, exact = ((path.stem, f"{eps:g}"), labels) if exact is None else (("", ""), exact)
            scores = (
                f"{score:.3f}"
                for score in (ari(truth, labels), ami(truth, labels), ari(exact, labels))
            )
            row(
                *title,
                name,
                *scores,
                labels.max() + 1,
                f"{np.mean(labels < 0):.0%}",
                queries,
                f"{milliseconds:.1f}",
            )
    draw_kernels()
    draw_eps()
    draw_methods()


def scatter(axes, points, labels, title):
    colours = np.where(
        labels[:, None] < 0,
        (0.75, 0.75, 0.75, 1),
        pyplot.cm.tab10(np.array([0, 1, 2, 3, 4, 5, 6, 8, 9])[labels % 9]),
    )
    axes.scatter(*points.T, c=colours, s=2, linewidths=0)
    axes.set(title=title, xticks=[], yticks=[])


def draw_kernels():
    random = np.random.default_rng(1)
    turns = random.random(3000) ** 0.5 * 3 * np.pi
    arms = (
        np.column_stack([np.cos(turns), np.sin(turns)])
        * turns[:, None]
        * random.choice([-1, 1], (3000, 1))
    )
    points = np.concatenate(
        [arms + random.normal(size=(3000, 2)) * 0.25, random.uniform(-10, 10, (200, 2))]
    )
    eps = suggested_eps(points)
    figure, panels = pyplot.subplots(1, len(KERNELS), figsize=(13, 3), layout="constrained")
    for axes, name in zip(panels, KERNELS, strict=True):
        found = stages.run(points, Leaf(eps), MIN_PTS, name)
        scatter(axes, points, found.labels, f"{name}: {len(found.sizes)} clusters")
    figure.savefig(PICTURES / "kernels.png", dpi=90)


def draw_eps():
    points = three_densities(0, counts=(4000, 800, 1500), spreads=(1, 2, 5))[0]
    curve, eps = stages.curve_of(points, 10), suggested_eps(points, 10)
    regions = density_regions(curve, stages.space_of(points), 10)
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 3), layout="constrained")
    panels[0].plot(np.linspace(0, 100, len(curve.distances)), np.sort(curve.distances))
    panels[0].axhline(eps, color="tab:red")
    panels[0].set(
        title="k-distance curve, and the Eps of auto", xlabel="% of the points", ylim=(0, 3 * eps)
    )
    scatter(panels[1], points, stages.run(points, Leaf(eps), 10).labels, "--eps auto")
    scatter(panels[2], points, stages.run(points, regions, 10).labels, "--eps per-slab")
    for cut in regions.cuts:
        panels[2].axvline(cut, color="black", linewidth=0.8)
    figure.savefig(PICTURES / "eps.png", dpi=90)


def draw_methods():
    cities = pd.read_csv(ROOT / "examples/cities.csv")[["lat", "lon"]].to_numpy()
    space = stages.space_of(cities, "haversine")
    curve = stages.curve_of(space.embed(cities), MIN_PTS)
    plans = {
        "--eps 50km": Leaf(space.embed_eps(50_000)),
        "--eps auto": Leaf(auto_eps(curve.distances, space)),
        "--eps per-slab": density_regions(curve, space, MIN_PTS),
    }
    found = {
        name: stages.run(cities, root, MIN_PTS, metric="haversine").labels
        for name, root in plans.items()
    }
    hierarchy = HDBSCAN(25, 10, metric="haversine", max_eps=500_000 / EARTH_RADIUS)
    found["--algorithm hdbscan"] = hierarchy.fit_predict(np.radians(cities))
    figure, panels = pyplot.subplots(2, 2, figsize=(13, 6.4), layout="constrained")
    for axes, (name, labels) in zip(panels.flat, found.items(), strict=True):
        sizes = np.bincount(labels + 1) / len(labels)
        title = f"{name}: {sizes[0]:.0%} noise, {sizes[1:].max():.0%} in the largest cluster"
        scatter(axes, cities[:, ::-1], labels, title)
    figure.savefig(PICTURES / "methods.png", dpi=90)
