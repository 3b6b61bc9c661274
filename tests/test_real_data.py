"""On each real file: the same labels in one slab and in many, and scikit-learn's answer."""

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_array_equal

from benchmarks.inputs import REAL_FILES, real_points
from slabscan.partitioning.plan import Leaf, Split

from . import oracle, stages


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_file(data, name):
    points, (_, eps, min_pts) = real_points(name), REAL_FILES[name]
    one = stages.run(points, Leaf(eps), min_pts)
    across, along = (tuple(sorted({*points[:: len(points) // 5, axis]})) for axis in (0, 1))
    many = stages.run(
        points, Split(0, across, (stages.cut_at(along, eps, axis=1),) * (len(across) + 1)), min_pts
    )
    assert_array_equal(many.labels, one.labels)
    assert_array_equal(many.is_core, one.is_core)
    assert len(one.sizes) > 1
    oracle.assert_same_as_scikit_learn(one.labels, one.is_core, scikit_learn(points, eps, min_pts))


def scikit_learn(points, eps, min_pts):
    """With duplicates as weights, so that its lists of neighbours fit in memory."""
    distinct, places, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    fitted = sklearn.cluster.DBSCAN(eps, min_samples=min_pts).fit(distinct, sample_weight=copies)
    fitted.labels_ = fitted.labels_[places]
    fitted.core_sample_indices_ = np.flatnonzero(np.isin(places, fitted.core_sample_indices_))
    return fitted
