import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score as ari

from slabscan.local_clustering.eps.k_distance import Neighbours, gather_neighbours
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.local_clustering.slab import Slab
from slabscan.partitioning.plan import Leaf
from slabscan.pipeline.choosing_eps import auto_eps, density_regions
from slabscan.pipeline.curve import curve_in_slab
from slabscan.points.fingerprints import fingerprints_of

from . import oracle, stages
from .scenes import SHAPE_SETS, blobs_in_noise, three_densities
from .strategies import scenes


def with_auto(points, min_pts):
    eps = auto_eps(stages.curve_of(points, min_pts).distances, stages.space_of(points))
    return stages.run(points, Leaf(eps), min_pts).labels


def per_slab(points, min_pts):
    regions = density_regions(stages.curve_of(points, min_pts), stages.space_of(points), min_pts)
    return stages.run(points, regions, min_pts).labels


@given(scenes())
def test_k_distances_gathered_in_shares_are_those_of_all_the_data(scene):
    points, _, k = scene
    probes, found = points[:20], []
    for share in np.array_split(points, 3):
        found.append(Neighbours.none(len(probes), k))
        gather_neighbours(found[-1], probes, share, np.full(len(share), 2.0), EUCLIDEAN, 1)
    distances = np.sort(oracle.distance_matrix(probes, others=points.repeat(2, axis=0)))
    kth = distances[:, k - 1] if k <= distances.shape[1] else np.inf
    expected = np.maximum(kth, np.where(distances > 0, distances, np.inf).min(axis=1))
    assert_array_equal(found[0].joined(found[1]).joined(found[2]).k_distances(EUCLIDEAN), expected)


def test_auto_on_the_shape_sets(labelled):
    assert (
        np.mean([ari(truth, with_auto(points, 5)) for points, truth in map(labelled, SHAPE_SETS)])
        >= 0.8
    )


def test_duplicates_do_not_drive_eps_to_zero():
    grid = np.array([(x + 100 * (x > 9), y) for x in range(20) for y in range(20)], float)
    assert set(with_auto(grid.repeat(30, axis=0), 5)) == {0, 1}


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2)])
def test_per_slab_serves_three_densities_that_no_one_eps_does(order):
    points, truth, regions = three_densities(7, order=order)
    single = [
        ari(truth, stages.run(points, Leaf(eps), 10).labels) for eps in np.geomspace(0.05, 40, 40)
    ]
    assert max(single) < 0.8
    labels = per_slab(points, 10)
    assert ari(truth, labels) >= 0.9
    for region in range(3):
        assert np.mean(labels[(regions == region) & (truth >= 0)] < 0) <= 0.1


@pytest.mark.parametrize("noise", [0, 0.02, 0.05, 0.1])
def test_per_slab_with_any_share_of_noise(noise):
    points, truth, _ = three_densities(11, (7000, 900, 4000), (2, 9, 50), (2, 0, 1), noise)
    assert ari(truth, per_slab(points, 10)) >= 0.9


def test_per_slab_does_not_join_clusters_that_nearly_touch(labelled):
    points, truth = labelled("chameleon_t4_8k")
    labels = per_slab(np.vstack([points, points * 20 + [2000, 0]]), 5)
    assert min(ari(truth, half) for half in np.split(labels, 2)) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_per_slab_on_one_density_is_close_to_auto(seed):
    points = blobs_in_noise(seed, 8000)
    assert ari(per_slab(points, 8), with_auto(points, 8)) >= 0.95


@pytest.mark.parametrize("share", [0.1, 3])
def test_a_slab_measures_the_curve_at_a_share_of_its_own_distinct_points(share):
    random = np.random.default_rng(1)
    points, copies = random.integers(70, size=(2500, 2)).astype(float), random.integers(1, 3, 2500)
    slab = Slab(points, 1, 6, owned=points[:, 0] < 50)
    curve = curve_in_slab(slab, fingerprints_of(points), copies.astype(float), share, 6)
    distances = np.sort(cdist(curve.probes, points.repeat(copies, axis=0)))
    nearest_other = np.where(distances > 0, distances, np.inf).min(axis=1)
    assert np.array_equal(curve.distances, np.maximum(distances[:, 5], nearest_other))
    assert curve.probes[:, 0].max() < 50
    distinct = len(np.unique(points[slab.owned], axis=0))
    assert len(curve.probes) == pytest.approx(min(share, 1) * distinct, abs=40 * (share < 1))
