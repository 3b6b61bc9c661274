import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari

from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.papers.qr_tree import QUERIES_PER_CALL, QRTree
from slabscan.partitioning.plan import Leaf, Plan
from slabscan.pipeline.choosing_eps import auto_eps
from slabscan.settings import KERNEL_NAMES

from . import oracle, stages, transcriptions
from .cases import CASES
from .scenes import SHAPE_SETS, blobs_in_noise
from .strategies import any_cuts, randoms, scenes

PAPERS = KERNEL_NAMES[1:]


def suggested_eps(points, min_pts):
    return auto_eps(stages.curve_of(points, min_pts).distances, stages.space_of(points))


def test_every_kernel_can_be_named():
    assert tuple(KERNELS) == KERNEL_NAMES


@given(randoms, st.sampled_from([1, 2, 3, 9, 64]), st.sampled_from([4, 50, 1000]))
@settings(max_examples=60)
def test_qr_tree_finds_the_points_in_each_box(random, dimensions, leaf_points):
    points = (
        random.integers(12 if dimensions < 4 else 3, size=(random.integers(300), dimensions)) / 1.0
    )
    centres = np.concatenate([points[:40], random.random((5, dimensions)) * 12])
    found = np.zeros((len(centres), len(points)), int)
    for queries, counts, hits in QRTree(points, leaf_points).search(centres, 1):
        np.add.at(found, (np.repeat(queries, counts), hits), 1)
    assert_array_equal(found, oracle.distance_matrix(centres, "chebyshev", points) <= 1)


def test_qr_tree_answers_in_bounded_batches():
    points = np.random.default_rng(0).random((3000, 2))
    sizes = [len(hits.points) for hits in QRTree(points, leaf_points=100).search(points[:600], 2)]
    assert sum(sizes) == 600 * 3000
    assert max(sizes) <= QUERIES_PER_CALL * 100


@pytest.mark.parametrize("kernel", PAPERS)
@given(scenes(most=200), randoms)
@settings(max_examples=80)
def test_agrees_with_its_transcription_in_any_row_order(kernel, scene, random):
    points, eps, min_pts = scene
    expected = getattr(transcriptions, kernel)(transcriptions.Scene(points, eps, min_pts))
    order = random.permutation(len(points))
    result = stages.run(points[order], Leaf(eps), min_pts, kernel, partitions=random.integers(1, 4))
    assert_array_equal(result.labels, expected[order])


@pytest.mark.parametrize("kernel", ["ring", "representatives", "fdbscan"])
@given(scenes(), randoms, st.booleans())
@settings(max_examples=80)
def test_never_joins_what_dbscan_keeps_apart(kernel, scene, random, eps_varies):
    points, eps, min_pts = scene
    root = any_cuts(random, points, lambda: eps * (random.choice([0.5, 1, 2]) if eps_varies else 1))
    labels, is_core = oracle.dbscan(points, Plan(root).eps[Plan(root).owners(points)], min_pts)
    result = stages.run(points, root, min_pts, kernel)
    assert_array_equal(result.is_core, is_core)
    ours = result.labels[is_core]
    assert len(set(zip(ours, labels[is_core], strict=True))) == len(set(ours)) == len(result.sizes)


@pytest.mark.parametrize("kernel", PAPERS)
def test_row_order_changes_nothing_in_large_slabs(kernel):
    points = blobs_in_noise(1, 40_000).round(1)
    root = stages.balanced(points, 2, 0.25, kernel)
    order = np.random.default_rng(0).permutation(len(points))
    shuffled = stages.run(points[order], root, 5, kernel, partitions=3)
    assert_array_equal(shuffled.labels, stages.run(points, root, 5, kernel).labels[order])


@pytest.mark.parametrize("kernel", PAPERS)
def test_a_heap_of_duplicates_costs_one_query_at_most(kernel):
    case = CASES["heap of duplicates"]
    result = stages.run(case.points, Leaf(case.eps), case.min_pts, kernel, partitions=50)
    assert result.labels.tolist() == case.labels
    assert result.queries <= 1


@pytest.mark.parametrize("slabs", [1, 4])
@pytest.mark.parametrize("name", [name for name in SHAPE_SETS if "chameleon" in name])
def test_ring_stays_close_to_exact(labelled, name, slabs):
    points, _ = labelled(name)
    eps = suggested_eps(points, 10)
    ring = stages.run(points, stages.balanced(points, slabs, eps), 10, "ring")
    assert ari(ring.labels, stages.run(points, Leaf(eps), 10).labels) >= 0.99
    assert ring.queries < len(points)


@pytest.mark.parametrize("kernel", PAPERS)
@pytest.mark.parametrize("name", SHAPE_SETS)
def test_four_slabs_stay_close_to_one(labelled, name, kernel):
    points, _ = labelled(name)
    eps = suggested_eps(points, 5)
    one, four = (
        stages.run(points, stages.balanced(points, n, eps, kernel), 5, kernel) for n in (1, 4)
    )
    assert ari(one.labels, four.labels) >= 0.99


@pytest.mark.parametrize(
    ("name", "eps", "min_pts", "least"),
    [
        ("flame", 1.4, 6, 0.98),
        ("aggregation", 1.8, 6, 0.99),
        ("jain", 2.9, 2, 0.99),
        ("pathbased", 1.6, 3, 0.64),
        ("pendigits", 42, 10, 0.3),
    ],
)
def test_gfdbscan_finds_the_classes(labelled, name, eps, min_pts, least):
    points, truth = labelled(name)
    labels = stages.run(points, Leaf(eps), min_pts, "gfdbscan").labels
    assert ari(truth, labels) >= least
    assert np.mean(labels < 0) <= 0.1
