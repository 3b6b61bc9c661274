"""The matrix products' margins, tiles and replays, against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan import InputError
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab, label_pairs
from slabscan.local_clustering.pairs.gpu import Gpu, GpuProposer, NoGpu
from slabscan.local_clustering.pairs.kernel import connect_by_pairs, search_of
from slabscan.local_clustering.prediction import Lookup
from slabscan.local_clustering.slab import Slab
from slabscan.sklearn import DBSCAN
from slabscan.space import GROUP_SPACING, Space, TimeAxis

from . import oracle
from .strategies import randoms


def embeddings(random, count, dimensions):
    """Groups of near-duplicates, on a lattice so that many pairs are exactly as far apart."""
    centres = random.integers(-9, 9, (count // 12, dimensions))
    nudges = random.random((count, dimensions)) < 3 / dimensions
    return (centres[random.integers(len(centres), size=count)] + nudges).astype(float)


@given(
    randoms,
    st.sampled_from([33, 64, 200]),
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


@given(
    randoms,
    st.sampled_from([8, 20, 40]),
    st.sampled_from([0.02, 0.2, 0.9]),
    st.sampled_from([4, 300]),
)
@settings(max_examples=12)
def test_the_tree_and_the_products_agree_from_sparse_to_dense(random, dimensions, share, min_pts):
    points = random.integers(4, size=(2500, dimensions)).astype(float)
    eps = np.quantile(oracle.distance_matrix(points[:9], others=points), share, method="lower")
    slab = Slab(points, eps, min_pts, threads=2)
    expected = oracle.dbscan(points, eps, min_pts)[0]
    assert_array_equal(label_pairs(slab, connect_by_pairs(slab, search_of(slab))).labels, expected)
    assert_array_equal(cluster_slab(slab, KERNELS["exact"]).labels, expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_narrow_floats_give_the_labels_of_their_doubles(kind, metric):
    points = (embeddings(np.random.default_rng(1), 1500, 70) * 3e-5).astype(kind)
    points[7] = np.finfo(kind).max
    eps = np.sort(oracle.distance_matrix(points[:1].astype(float), metric, points.astype(float)))[
        0, 6
    ]
    narrow, wide = (
        DBSCAN(eps * (1 + 1e-9), metric=metric).fit(each) for each in (points, points.astype(float))
    )
    assert narrow.components_.dtype == kind
    assert narrow.labels_.max() > 10
    assert_array_equal(narrow.labels_, wide.labels_)
    assert_array_equal(narrow.labels_, oracle.dbscan(points, eps * (1 + 1e-9), 5, metric)[0])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_vectors_are_the_embedded_points_bit_for_bit(metric):
    values = np.random.default_rng(0).normal(size=(900, 50)).astype(np.float32)
    space = Space(
        metric, ("x",) * 47, tuple(np.linspace(0.1, 9, 47)), 2, time=TimeAxis("t", 1, True)
    )
    assert_array_equal(space.vectors(values)[:], space.embed(values.astype(float)))


@given(
    randoms,
    st.sampled_from([8, 100, 1000]),
    st.sampled_from([1e-3, 0.3, 1.4]),
    st.sampled_from([1, 1e4]),
)
@settings(max_examples=20)
def test_half_precision_misses_no_pair_at_the_boundary(random, dimensions, eps, stretch):
    """NumPy rounds half precision as a GPU does, and so can stand in for CuPy."""
    ones = oracle.directions(random.normal(size=(60, dimensions)))
    ones[:3] *= stretch
    others = ones + oracle.directions(random.normal(size=ones.shape)) * eps
    proposer = GpuProposer(
        np.vstack([ones, others], dtype=float).astype(np.float32) / np.float32(eps),
        np.arange(120) % 60,
        Gpu(np, 1 << 30),
    )
    proposed = {
        tuple(pair)
        for pairs in proposer.pairs(slice(0, 60), slice(60, 120), False)
        for pair in pairs
    }
    assert {(n, n) for n in range(60)} <= proposed
    assert eps > 1 or len(proposed) < 300


@pytest.mark.parametrize("memory", [1 << 30, 1 << 16], ids=["kept", "tiled"])
def test_the_gpus_code_gives_the_same_labels(memory):
    points = embeddings(np.random.default_rng(2), 2200, 24)
    points[0] = 1e30
    found = cluster_slab(Slab(points, 2, 5, threads=2, gpu=Gpu(np, memory)), KERNELS["exact"])
    assert_array_equal(found.labels, oracle.dbscan(points, 2, 5)[0])


def test_on_a_gpu_or_with_a_clear_error_without_one():
    points = embeddings(np.random.default_rng(2), 1200, 64)
    try:
        Gpu.open()
    except NoGpu:
        with pytest.raises(InputError, match='device="cuda" needs an NVIDIA GPU'):
            DBSCAN(2, device="cuda").fit(points)
    else:
        assert_array_equal(
            DBSCAN(2, device="cuda").fit_predict(points), oracle.dbscan(points, 2, 5)[0]
        )


def test_groups_stay_apart():
    points = np.tile(embeddings(np.random.default_rng(0), 600, 40), (2, 1))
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
    assert_array_equal(
        Lookup(
            np.vstack([new, cores]),
            len(new),
            np.append(np.full(len(new), 2), eps),
            EUCLIDEAN,
            threads=2,
        )
        .nearest_cores()
        .cores,
        expected,
    )
