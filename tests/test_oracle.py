"""The oracle judges everything else, so it is checked too."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from . import oracle
from .cases import CASES
from .scenes import blobs_in_noise

SMALL = {name: case for name, case in CASES.items() if len(case.points) < 100}


@pytest.mark.parametrize("case", SMALL.values(), ids=list(SMALL))
def test_gives_the_known_answers(case):
    labels, is_core = oracle.dbscan(case.points, case.eps, case.min_pts, case.metric)
    assert (labels.tolist(), is_core.sum()) == (case.labels, case.cores)


@pytest.mark.parametrize(
    ("metric", "eps"), [("euclidean", 2), ("manhattan", 3), ("chebyshev", 2), ("cosine", 1e-6)]
)
def test_agrees_with_scikit_learn(metric, eps):
    points = blobs_in_noise(0, 600)
    labels, is_core = oracle.dbscan(points, eps, 5, metric)
    assert 0 < is_core.sum() < len(points)
    oracle.assert_same_as_scikit_learn(labels, is_core, DBSCAN(eps, metric=metric).fit(points))


def test_haversine_knows_a_quarter_of_the_equator():
    distances = oracle.distance_matrix(np.array([[0, 0], [0, 90]]), "haversine")
    assert distances[0, 1] == pytest.approx(10_007_557, abs=1)
