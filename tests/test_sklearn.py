import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from hypothesis import given
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from slabscan import InputError
from slabscan.sklearn import DBSCAN, HDBSCAN

from . import oracle
from .scenes import blobs_in_noise
from .strategies import scenes


@parametrize_with_checks([DBSCAN(), HDBSCAN()])
def test_estimator_checks(estimator, check):
    check(estimator)


@given(scenes())
def test_against_the_oracle(scene):
    points, eps, min_pts = scene
    labels, is_core = oracle.dbscan(points, eps, min_pts)
    fitted = DBSCAN(eps, min_samples=min_pts).fit(np.asfortranarray(points))
    assert_array_equal(fitted.labels_, labels)
    assert_array_equal(fitted.core_sample_indices_, np.flatnonzero(is_core))
    assert_array_equal(fitted.components_, points[is_core])


@pytest.mark.parametrize(
    "parameters",
    [
        {"eps": 0.01, "metric": "haversine"},
        {"eps": 0.015, "metric": "minkowski", "p": 1},
        {"eps": 0.015, "metric": "cityblock", "algorithm": "ball_tree", "leaf_size": 5},
        {"eps": 1e-6, "metric": "cosine", "n_jobs": None},
    ],
)
def test_takes_scikit_learns_calls(parameters):
    points = blobs_in_noise(0, 1000) / 100
    ours = DBSCAN(**parameters).fit(points)
    is_core = np.isin(np.arange(len(points)), ours.core_sample_indices_)
    oracle.assert_same_as_scikit_learn(
        ours.labels_, is_core, sklearn.cluster.DBSCAN(**parameters).fit(points)
    )


def test_weights_count():
    assert DBSCAN(1, min_samples=5).fit_predict([[0], [10]], sample_weight=[5, 1]).tolist() == [
        0,
        -1,
    ]
    assert (
        DBSCAN(1, min_samples=1).fit_predict([[0]] * 10, sample_weight=[0.1] * 10).tolist()
        == [0] * 10
    )


def test_float32_far_from_the_origin():
    points = np.array([(4e5, 4e5), (4e5, 400_001), (4e5, 400_005)], np.float32)
    assert DBSCAN(2, min_samples=1).fit_predict(points).tolist() == [0, 0, 1]


def test_a_zero_vector_is_noise_under_cosine():
    assert DBSCAN(0.1, min_samples=1, metric="cosine").fit_predict([[0, 0], [1, 1]]).tolist() == [
        -1,
        0,
    ]


def test_errors_name_the_cause():
    with pytest.raises(InputError, match="'y' holds inf"):
        DBSCAN().fit(pd.DataFrame({"x": [1], "y": [np.inf]}))
    with pytest.raises(InputError, match="radians"):
        DBSCAN(metric="haversine").fit([[51.5, 0]])
    with pytest.raises(InputError, match="not negative"):
        DBSCAN().fit([[0], [1]], sample_weight=[1, -1])


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("import slabscan; slabscan.sklearn.DBSCAN().fit([[0]])", "pyspark"),
        ("import slabscan.cli", "numpy pyspark"),
        ("import local_clustering.kernels", "pyspark slabscan partitioning merge"),
        (
            "import partitioning.planner, partitioning.density",
            "pyspark slabscan local_clustering merge",
        ),
        ("import merge.rules, merge.numbering", "pyspark slabscan local_clustering partitioning"),
    ],
)
def test_what_is_not_imported(program, unwanted):
    listed = subprocess.check_output(
        [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(unwanted.split()) & set(listed.split())
