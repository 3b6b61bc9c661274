"""The exact kernel and the merge, against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.slab import Slab
from slabscan.partitioning.plan import Leaf, Plan
from slabscan.space import Space

from . import oracle, stages
from .cases import CASES
from .scenes import blobs_in_noise
from .strategies import any_cuts, randoms, scenes


def assert_right(result, expected):
    labels, is_core = expected
    assert_array_equal(result.is_core, is_core)
    assert_array_equal(result.labels, labels)
    assert_array_equal(result.sizes, np.bincount(labels[labels >= 0]))


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_known_case(case):
    eps = stages.space_of(case.points, case.metric).embed_eps(case.eps)
    result = stages.run(
        case.points, stages.cut_at(case.cuts, eps), case.min_pts, metric=case.metric
    )
    assert (result.labels.tolist(), result.is_core.sum()) == (case.labels, case.cores)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@given(st.data(), randoms, st.booleans())
def test_any_cuts_and_any_row_order(metric, drawn, random, is_weighted):
    points, eps, min_pts = drawn.draw(scenes(metric, most=150 if is_weighted else 400))
    weights = (
        random.choice([0, 0.1, 0.3, 1, 2.5, 1e30], len(points), p=[0.19] * 5 + [0.05])
        if is_weighted
        else None
    )
    root, partitions = any_cuts(random, points, lambda: eps), random.integers(1, 4)
    result = stages.run(
        points, root, min_pts, metric=metric, weights=weights, partitions=partitions
    )
    assert_right(result, oracle.dbscan(points, eps, min_pts, metric, weights))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@given(st.data(), randoms, st.sampled_from([1, 0.1, 3600, 1e-9]), st.sampled_from([0, 1.7e9]))
def test_space_and_time_with_ties_on_both_limits(metric, drawn, random, unit, epoch):
    places, eps, min_pts = drawn.draw(scenes(metric))
    times = epoch + unit * random.integers(12, size=len(places))
    within = abs(times[0] - random.choice(times)) or unit
    points = np.column_stack([places, times])
    space = stages.space_in_time(points, eps, within, metric)
    root = any_cuts(random, space.embed(points), lambda: eps)
    expected = oracle.dbscan(places, eps, min_pts, metric, None, times, within)
    assert_right(stages.run(points, root, min_pts, space=space), expected)


@pytest.mark.parametrize(("metric", "eps"), [("haversine", 3e5), ("cosine", 1e-3)])
@settings(max_examples=50)
@given(randoms)
def test_space_and_time_on_a_sphere(metric, eps, random):
    points = np.column_stack([random.uniform(10, 30, (200, 2)), random.uniform(0, 40, 200)])
    space = stages.space_in_time(points, eps, 3, metric)
    root = any_cuts(random, space.embed(points), lambda: space.embed_eps(eps))
    expected = oracle.dbscan(points[:, :2], eps, 4, metric, None, points[:, 2], 3)
    assert_right(stages.run(points, root, 4, space=space), expected)


@settings(max_examples=60)
@given(scenes(), randoms)
def test_several_eps_in_one_run(scene, random):
    points, eps, min_pts = scene
    several, root = (eps, eps * 2, eps / 2), any_cuts(random, points, lambda: eps * 2)
    result = stages.run(points, root, min_pts, several_eps=several, min_cluster_size=3)
    for labels, each in zip(result.labels.T, several, strict=True):
        expected = oracle.without_small_clusters(*oracle.dbscan(points, each, min_pts), 3)
        assert_array_equal(labels, expected[0])


@given(scenes(), randoms)
def test_small_clusters_become_noise(scene, random):
    points, eps, min_pts = scene
    labels, is_core = oracle.dbscan(points, eps, min_pts)
    least = random.choice([2, *np.bincount(labels + 1)]) + random.integers(2)
    root = any_cuts(random, points, lambda: eps)
    result = stages.run(points, root, min_pts, min_cluster_size=least)
    assert_right(result, oracle.without_small_clusters(labels, is_core, least))
    totals = result.clusters.totals
    assert (totals.noise, totals.core) == ((result.labels < 0).sum(), result.is_core.sum())


@given(scenes(), randoms)
def test_each_slab_with_its_own_eps(scene, random):
    points, eps, min_pts = scene
    root = any_cuts(random, points, lambda: eps * random.choice([0.5, 1, 2]))
    each = Plan(root).eps[Plan(root).owners(points)]
    assert_right(stages.run(points, root, min_pts), oracle.dbscan(points, each, min_pts))


@given(
    randoms,
    st.sampled_from([(0, 180), (89.99, 0), (-90, 77), (51, 0)]),
    st.sampled_from([30, 200, 3e7]),
)
def test_haversine_anywhere_on_the_globe(random, centre, eps):
    points = centre + random.normal(size=(200, 2)) * 0.005
    points = np.column_stack([90 - abs(90 - abs(points[:, 0])), (points[:, 1] + 180) % 360 - 180])
    points[:, 0] *= np.sign(centre[0]) or 1
    space = stages.space_of(points, "haversine")
    root = any_cuts(random, space.embed(points), lambda: space.embed_eps(eps))
    assert_right(
        stages.run(points, root, 4, metric="haversine"), oracle.dbscan(points, eps, 4, "haversine")
    )


@given(randoms, st.sampled_from([2, 3, 8, 40]), st.sampled_from([0.001, 0.05, 0.5, 2]))
def test_cosine(random, dimensions, eps):
    points = random.normal(size=(200, dimensions)) * 10 ** random.uniform(-3, 3, (200, 1))
    space = stages.space_of(points, "cosine")
    root = any_cuts(random, space.embed(points), lambda: space.embed_eps(eps))
    assert_right(
        stages.run(points, root, 3, metric="cosine"), oracle.dbscan(points, eps, 3, "cosine")
    )


@pytest.mark.parametrize("dimensions", [2, 3, 6])
def test_threads_change_nothing(dimensions):
    points = blobs_in_noise(dimensions, 300_000, dimensions)
    eps = {2: 0.06, 3: 0.35, 6: 1.7}[dimensions]
    alone, *together = (
        cluster_slab(Slab(points, eps, 5, threads=n), KERNELS["exact"]) for n in (1, 2, 8)
    )
    assert len(alone.firsts) > 8
    for result in together:
        assert_array_equal(result.labels, alone.labels)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_min_pts_of_thousands(is_weighted):
    points = np.random.default_rng(0).integers(60, size=(5000, 2)).astype(float)
    weights = np.resize([0, 1, 2], 5000) if is_weighted else np.ones(5000)
    counts = (oracle.distance_matrix(points) <= 35) @ weights
    min_pts = int(np.median(counts))
    slab = Slab(points, 35, min_pts, weights=weights.astype(float) if is_weighted else None)
    assert min_pts > 2400
    assert_array_equal(cluster_slab(slab, KERNELS["exact"]).is_core, counts >= min_pts)


@pytest.mark.parametrize("bridges", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_ring_around_a_dense_spot(seed, bridges):
    random = np.random.default_rng(seed)
    spot, angles = random.normal(0, 1e-4, (1500, 2)), random.uniform(0, 2 * np.pi, 1500)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * 1.001
    ring[:bridges] *= (1 + (spot @ ring[0]).max() / 1.002) / 1.001
    points = np.vstack([spot, ring])
    expected = oracle.dbscan(points, 1, 5)
    assert expected[0].max() == 1 - bridges
    assert_right(stages.run(points, Leaf(1), 5), expected)


def test_a_tree_as_deep_as_floats_allow():
    points = np.concatenate([2.0 ** -np.arange(300), -(2.0 ** np.arange(300))])[:, None]
    assert_right(stages.run(points, Leaf(1e-9), 3), oracle.dbscan(points, 1e-9, 3))


def test_negative_zero_is_zero():
    points = np.array([[0.0, 5], [-0.0, 9], [0.0, 1]])
    assert stages.run(points, Leaf(1), 1).labels.tolist() == [1, 2, 0]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("min_pts", [3, 70, 400])
@pytest.mark.parametrize("dimensions", [1, 2, 4])
def test_spots_from_far_smaller_than_eps_to_far_larger(dimensions, min_pts, threads):
    random = np.random.default_rng([dimensions, min_pts])
    widths = np.geomspace(0.01, 6, 14).repeat(random.integers(40, 600, 14))[:, None]
    centres = random.uniform(0, 60 / dimensions, (14, dimensions))
    points = centres[np.unique(widths, return_inverse=True)[1].ravel()]
    points = (points + widths * random.normal(size=points.shape)).round(1)
    found = cluster_slab(Slab(points, 0.5, min_pts, threads=threads), KERNELS["exact"])
    labels, is_core = oracle.dbscan(points, 0.5, min_pts)
    assert is_core.any()
    assert_array_equal(found.is_core, is_core)
    assert_array_equal(found.labels, labels)


def test_the_sphere_is_as_exact_as_numpy_and_has_no_seam():
    degrees = np.random.default_rng(0).uniform([-90, -360], [90, 360], (10_000, 2))
    north, east = np.radians(degrees.astype(np.longdouble)).T
    expected = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    embed = Space("haversine", ("lat", "lon"), radius=1).embed
    assert np.abs(embed(degrees) - np.transpose(expected)).max() < 1e-15
    same = embed(np.array([[90.0, 17], [90, -123], [31, 180], [31, -180], [5, -10], [5, 350]]))
    assert same[::2].tobytes() == same[1::2].tobytes()
