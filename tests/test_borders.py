"""A border point joins its nearest core point, and on a tie the smallest, on every code path."""

from itertools import permutations

import numpy as np
import pytest

from slabscan.local_clustering.index.borders import NOWHERE, best_candidates
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.prediction import Lookup
from slabscan.local_clustering.slab import Slab

by_tree_and_by_pairs = pytest.mark.parametrize("dimensions", [2, 40])


def on_last_axis(values, dimensions):
    return np.pad(np.array(values, float)[:, None], [(0, 0), (dimensions - 1, 0)])


def nearest_cores(new, cores, core_eps):
    eps = np.concatenate([np.full(len(new), max(core_eps, default=1)), core_eps]).astype(float)
    return Lookup(np.vstack([new, cores]), len(new), eps, EUCLIDEAN).nearest_cores().cores.tolist()


def test_the_merge_takes_the_nearest_candidate_and_then_the_smallest_in_any_order():
    # point, distance, core
    candidates = [(0, 0.9, 0, -1), (0, 0.2, 0, 9), (7, 0.5, 1, 2), (7, 0.5, 1, 1), (7, 0.5, 2, 0)]
    for rows in map(np.array, permutations(candidates)):
        best = best_candidates(rows[:, 0].astype(int), rows[:, 1], rows[:, 2:])
        assert rows[best].tolist() == [[0, 0.2, 0, 9], [7, 0.5, 1, 1]]


@by_tree_and_by_pairs
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("border", "cluster"), [(0, 0), (0.125, 1)])
def test_in_a_slab(dimensions, direction, border, cluster):
    values = [-2.25, -2, -1.75, -1, border, 1, 1.75, 2, 2.25][::direction]
    found = cluster_slab(Slab(on_last_axis(values, dimensions), 1.25, 4), KERNELS["exact"])
    assert found.labels[::direction].tolist() == [0, 0, 0, 0, cluster, 1, 1, 1, 1]
    assert found.borders().rows.tolist() == [4]


@by_tree_and_by_pairs
@pytest.mark.parametrize("core_eps", [(2, 2), (1, 4), (4, 1)])
def test_a_prediction_breaks_a_tie_whatever_the_eps_of_each_core(dimensions, core_eps):
    new, cores = on_last_axis([0, 0.25, 9], dimensions), on_last_axis([1, -1], dimensions)
    assert nearest_cores(new, cores, core_eps) == [1, 0, NOWHERE]


@by_tree_and_by_pairs
def test_a_prediction_with_no_cores_or_no_points(dimensions):
    one, none = on_last_axis([0], dimensions), on_last_axis([], dimensions)
    assert nearest_cores(one, none, []) == [NOWHERE]
    assert nearest_cores(none, one, [1]) == []


def test_arrays_of_unequal_length_are_refused():
    points = np.zeros((3, 2))
    with pytest.raises(ValueError, match="weights has 2 values for 3 points"):
        Slab(points, 1, 2, weights=np.ones(2))
    with pytest.raises(ValueError, match="3 points, but 2 Eps"):
        Lookup(points, 1, np.ones(2), EUCLIDEAN)
    with pytest.raises(ValueError, match="Each candidate needs"):
        best_candidates(np.arange(3), np.ones(3), points[:2])
