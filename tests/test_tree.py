"""The tree's shape, and the shortcuts that searches take through it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slabscan.local_clustering.index import near_nodes
from slabscan.local_clustering.index.building import build_tree
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.machine.lanes import WIDTH
from slabscan.local_clustering.slab import Slab

from . import oracle
from .scenes import blobs_in_noise

SHAPES = {
    "uniform": lambda random, shape: random.random(shape),
    "heavy-tailed": lambda random, shape: random.standard_cauchy(shape),
    "few values": lambda random, shape: random.integers(3, size=shape).astype(float),
    "nearly all equal": lambda random, shape: random.random(shape) * (random.random(shape) < 0.002),
}


@pytest.mark.parametrize("count", [1, 32, 33, 64, 65, 511, 512, 70_000])
@pytest.mark.parametrize("dimensions", [1, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_leaves_hold_each_point_once_and_every_box_is_tight(shape, dimensions, count):
    points = SHAPES[shape](np.random.default_rng(count), (count, dimensions))
    tree = build_tree(points, EUCLIDEAN, threads=3)
    assert_array_equal(np.sort(tree.rows), np.arange(count))
    assert_array_equal(tree.columns.T[:count], points[tree.rows])
    starts, stops, children = tree.nodes[tree.leaves].T.astype(int)
    assert [*starts, count] == [0, *stops]
    assert not children.any()
    assert 1 <= (stops - starts).min() <= (stops - starts).max() <= WIDTH
    used = np.flatnonzero(tree.nodes[:, 1])
    held = [tree.columns[:, start:stop] for start, stop, _ in tree.nodes[used]]
    assert_array_equal(tree.boxes[used], [(each.min(axis=1), each.max(axis=1)) for each in held])
    sides = tree.boxes[used, 1] - tree.boxes[used, 0]
    assert_array_equal(tree.diameters[used], (sides**2).sum(axis=1))


def test_leaves_are_mostly_full():
    tree = build_tree(np.random.default_rng(0).random((20_000, 2)), EUCLIDEAN, threads=1)
    assert 20_000 / len(tree.leaves) > 0.8 * WIDTH


@pytest.mark.parametrize("room", ["ample", "for some leaves"])
@pytest.mark.parametrize(("dimensions", "eps", "min_pts"), [(2, 0.1, 8), (2, 0.8, 100), (5, 2, 12)])
def test_near_nodes_give_the_borders_and_contacts_of_a_walk(
    dimensions, eps, min_pts, room, monkeypatch
):
    if room != "ample":
        monkeypatch.setattr(near_nodes, "_ENTRIES_PER_LEAF", 1)
        monkeypatch.setattr(near_nodes, "_SPARE_ENTRIES", 0)
    points = blobs_in_noise(dimensions, 20_000, dimensions)
    slab, kernel = Slab(points, eps, min_pts, owned=points[:, 1] > points[0, 1]), KERNELS["exact"]
    cores = kernel.connect(slab)
    covered = sum(int(lanes).bit_count() for lanes in cores.near_nodes.covered)
    assert covered > 0
    assert (covered == (~cores.is_core).sum()) == (room == "ample")

    def without_lists(slab):
        return kernel.connect(slab)._replace(near_nodes=near_nodes.NearNodes.none())

    quick, plain = (
        cluster_slab(slab, each) for each in (kernel, replace(kernel, connect=without_lists))
    )
    assert len(plain.contacts) > 10
    assert_array_equal(quick.labels, plain.labels)
    assert_array_equal(quick.borders(), plain.borders())
    assert_array_equal(np.unique(quick.contacts, axis=0), np.unique(plain.contacts, axis=0))


@pytest.mark.parametrize("seed", range(20))
def test_dense_spots_that_only_one_pair_of_points_joins(seed):
    """Each spot is a tight node of many leaves, and the pair may be in any of them."""
    random = np.random.default_rng(seed)
    one, other = random.uniform(0, 0.3, (2, 400, 2))
    other += 0.9 * np.array([np.cos(seed), np.sin(seed)])
    points = np.vstack([one, other])
    gap = oracle.distance_matrix(points)[:400, 400:].min()
    for eps, clusters in [(gap, 1), (gap * (1 - 1e-9), 2)]:
        assert len(cluster_slab(Slab(points, eps, 5), KERNELS["exact"]).firsts) == clusters
