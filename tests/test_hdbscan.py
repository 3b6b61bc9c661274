"""HDBSCAN in memory and across slabs, against the oracle and scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari

from slabscan import InputError
from slabscan.local_clustering.hierarchy.forest import Linking
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.partitioning.plan import Leaf
from slabscan.sklearn import HDBSCAN

from . import hdbscan_oracle, stages
from .scenes import SHAPE_SETS, blobs_in_noise
from .strategies import any_cuts, randoms, scenes

pytestmark = pytest.mark.filterwarnings("ignore:The default value of `copy`")
SIZES = st.sampled_from([2, 3, 5, 12])
SELECTIONS = st.sampled_from(["eom", "eom", "leaf"])


def cutting(random):
    return lambda points, eps: any_cuts(random, points, lambda: eps)


def assert_right(found, expected):
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1], atol=1e-8)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@settings(max_examples=100)
@given(
    st.data(), randoms, SIZES, SELECTIONS, st.sampled_from([1, 3, 1000]), st.sampled_from([0, 0, 1])
)
def test_any_cuts_with_ties_and_duplicates(metric, drawn, random, size, selection, longest, least):
    points, eps, min_pts = drawn.draw(scenes(metric, most=120))
    options = (size, min(min_pts, 8), metric, eps * longest, eps * least, selection)
    found = stages.run_hdbscan(points, cutting(random), *options)
    expected = hdbscan_oracle.hdbscan(points, *options)
    assert_right(found, expected)
    assert_allclose(found[2].births, expected[2])
    assert_array_equal(found[2].sizes, np.bincount(expected[0] + 1)[1:])


@pytest.mark.parametrize(("metric", "max_eps"), [("haversine", 4e5), ("cosine", 1e-3)])
@settings(max_examples=20)
@given(randoms, SIZES)
def test_on_a_sphere(metric, max_eps, random, size):
    points = random.uniform(10, 30, (100, 2))
    points[:10] = points[10]
    found = stages.run_hdbscan(points, cutting(random), size, 3, metric, max_eps)
    expected = hdbscan_oracle.hdbscan(points, size, 3, metric, max_eps)
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1], atol=1e-5)


@settings(max_examples=50)
@given(scenes(most=150), randoms, SIZES, st.booleans())
def test_groups_have_a_hierarchy_each(scene, random, size, has_max_eps):
    points, eps, _ = scene
    groups = random.choice([0.0, 1, 2], len(points), p=[0.6, 0.38, 0.02])
    cuts = cutting(random) if has_max_eps else lambda _, eps: Leaf(eps)
    max_eps = 3 * eps if has_max_eps else None
    labels, strengths, _ = stages.run_hdbscan(points, cuts, size, 4, max_eps=max_eps, groups=groups)
    for theirs in (groups == group for group in set(groups)):
        expected = hdbscan_oracle.hdbscan(points[theirs], size, 4, max_eps=max_eps or np.inf)
        assert_right((labels[theirs], strengths[theirs]), expected)


@settings(max_examples=60)
@given(scenes(most=120), SIZES, SELECTIONS, st.booleans())
def test_the_estimator(scene, size, selection, has_max_eps):
    max_eps = 2 * scene[1] if has_max_eps else None
    points, min_pts = np.vstack([scene[0], scene[0][:1].repeat(8, 0)]), min(scene[2], 8)
    fitted = HDBSCAN(size, min_pts, cluster_selection_method=selection, max_eps=max_eps).fit(points)
    expected = hdbscan_oracle.hdbscan(
        points, size, min_pts, "euclidean", max_eps or np.inf, 0, selection
    )
    assert_right((fitted.labels_, fitted.probabilities_), expected)


@pytest.mark.parametrize(("dimensions", "min_pts"), [(2, 5), (3, 40), (6, 5)])
def test_many_points_in_slabs_and_on_threads(dimensions, min_pts):
    points = blobs_in_noise(dimensions, 60_000, dimensions)
    fitted = HDBSCAN(30, min_pts).fit(points)
    assert fitted.labels_.max() >= 3
    thirds = lambda _, eps: stages.cut_at([35, 60], eps)  # noqa: E731
    assert_right(
        stages.run_hdbscan(points, thirds, 30, min_pts, max_eps=200),
        (fitted.labels_, fitted.probabilities_),
    )
    linking = Linking(EUCLIDEAN, min_pts, 30, 200.0, np.asarray)
    alone, together = (linking.forest(points.round(1), np.ones(60_000), n).links for n in (1, 4))
    assert_array_equal(alone.ends, together.ends)


def test_heaps_of_duplicates():
    points = np.repeat([[0.0], [1.0], [50.0]], [1_000_000, 500_000, 3], axis=0)
    fitted = HDBSCAN(1000).fit(points)
    assert_array_equal(fitted.labels_[[0, 1_000_000, -1]], [0, 1, -1])


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 60},
        {"alpha": 1.5, "algorithm": "kd_tree"},
        {"metric": "manhattan"},
        {"metric": "haversine", "algorithm": "ball_tree"},
        {"min_cluster_size": 400, "allow_single_cluster": True},
    ],
)
def test_as_scikit_learn_where_no_links_tie(parameters):
    points = blobs_in_noise(2, 600) / 100
    points[5], points[6, 0] = np.nan, np.inf
    parameters = {"min_cluster_size": 10, "min_samples": 1, **parameters}
    ours, theirs = (kind(**parameters).fit(points) for kind in (HDBSCAN, sklearn.cluster.HDBSCAN))
    assert ari(ours.labels_, theirs.labels_) == 1
    assert_array_equal(np.minimum(ours.labels_, 0), np.minimum(theirs.labels_, 0))
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-6)
    assert ari(*(each.dbscan_clustering(0.01, 7) for each in (ours, theirs))) == 1


def test_centres_as_in_scikit_learn():
    kinds, points = (HDBSCAN, sklearn.cluster.HDBSCAN), blobs_in_noise(2, 600)
    ours, theirs = (kind(20, 1, store_centers="both").fit(points) for kind in kinds)
    for name in ("centroids_", "medoids_"):
        assert_allclose(*(np.sort(getattr(each, name), axis=0) for each in (ours, theirs)))


def test_too_many_neighbours_are_refused():
    with pytest.raises(InputError, match="the limit is 2,000"):
        HDBSCAN(3000).fit(np.zeros((3000, 1)))


def scikit_learns_labels(points, seed):
    """With the rows in a random order."""
    order = np.random.default_rng(seed).permutation(len(points))
    return sklearn.cluster.HDBSCAN(15).fit_predict(points[order])[np.argsort(order)]


@pytest.mark.parametrize("name", [name for name in SHAPE_SETS if name != "jain"])
def test_labelled_sets_against_scikit_learn(labelled, name):
    points = labelled(name)[0]
    ours = HDBSCAN(15).fit_predict(points)
    assert min(ari(ours, scikit_learns_labels(points, seed)) for seed in range(3)) >= 0.97


def test_a_set_on_which_scikit_learn_depends_on_its_order_of_ties(labelled):
    """Some order agrees with us, and none differs from us much more than from another order."""
    points = labelled("jain")[0]
    ours = HDBSCAN(15).fit_predict(points)
    theirs = [scikit_learns_labels(points, seed) for seed in range(12)]
    scores = [ari(ours, each) for each in theirs]
    assert max(scores) >= 0.97
    assert min(scores) >= min(ari(*pair) for pair in combinations(theirs, 2)) - 0.01
