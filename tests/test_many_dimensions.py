"""The matrix products' margins, tiles and replays, against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.prediction import nearest_cores
from slabscan.local_clustering.slab import Slab
from slabscan.space import GROUP_SPACING

from . import oracle
from .strategies import randoms


def embeddings(random, count, dimensions):
    """Groups of near-duplicates, on a lattice so that many pairs are exactly as far apart."""
    centres = random.integers(-9, 9, (count // 12, dimensions))
    nudges = random.random((count, dimensions)) < 3 / dimensions
    return (centres[random.integers(len(centres), size=count)] + nudges).astype(float)


@given(
    randoms,
    st.sampled_from([21, 64, 200]),
    st.sampled_from([1e-60, 1, 1e60]),
    st.sampled_from([0, 1e7]),
    st.sampled_from([(4, 5), (5, 9), (10**5, 700)]),
)
@settings(max_examples=15)
def test_ties_at_eps_at_any_scale_and_beside_an_outlier(
    random, dimensions, scale, outlier, setting
):
    points, (squared, min_pts) = embeddings(random, 1200, dimensions) * scale, setting
    points[0] += outlier * scale
    eps = np.sqrt(squared) * scale
    found = cluster_slab(Slab(points, eps, min_pts, threads=3), KERNELS["exact"])
    labels, is_core = oracle.dbscan(points, eps, min_pts)
    assert_array_equal(found.is_core, is_core)
    assert_array_equal(found.labels, labels)


def test_groups_stay_apart():
    points = np.tile(embeddings(np.random.default_rng(0), 600, 30), (2, 1))
    grouped = np.column_stack([np.repeat([0, GROUP_SPACING], 600), points])
    found = cluster_slab(Slab(grouped, 2, 5, group_axes=1), KERNELS["exact"])
    labels = oracle.dbscan(points[:600], 2, 5)[0]
    assert_array_equal(
        found.labels, [*labels, *np.where(labels < 0, -1, labels + labels.max() + 1)]
    )


@pytest.mark.parametrize("dimensions", [4, 40])
def test_nearest_cores_each_with_its_own_eps(dimensions):
    random = np.random.default_rng(0)
    points = embeddings(random, 1800, dimensions)
    cores, new = np.unique(points[:1100], axis=0), points[1100:]
    eps = random.choice([0.5, 1.5, 2], len(cores))
    distances = oracle.distance_matrix(new, others=cores)
    distances[distances > eps] = np.inf
    expected = np.where(distances.min(axis=1) < np.inf, distances.argmin(axis=1), -1)
    assert_array_equal(nearest_cores(new, cores, eps, 0, 0, threads=2), expected)
