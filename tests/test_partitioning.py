import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slabscan.partitioning.plan import Leaf, Plan, Split
from slabscan.partitioning.planner import NoBalancedCuts, Planner, TooDense

from .oracle import distance_matrix
from .strategies import any_cuts, randoms, scenes


def planner(points, max_attempts=None):
    return Planner(points, np.ones(len(points)), range(points.shape[1]), max_attempts)


def loads(plan, points):
    return [len(members.owned) + len(members.overlap) for _, members in plan.route(points)]


@given(scenes(), randoms)
def test_each_point_has_one_owner_that_sees_all_its_neighbours(scene, random):
    points, eps, _ = scene
    routes = [members for _, members in Plan(any_cuts(random, points, lambda: eps)).route(points)]
    assert sorted(np.concatenate([members.owned for members in routes])) == list(range(len(points)))
    near = distance_matrix(points) <= eps
    for owned, overlap in routes:
        assert len({*owned, *overlap}) == len(owned) + len(overlap)
        assert set(np.flatnonzero(near[owned].any(axis=0))) <= {*owned, *overlap}


@given(scenes(), st.integers(2, 12))
def test_slabs_are_balanced_and_wide_or_a_workable_count_is_named(scene, count):
    points, eps, _ = scene
    try:
        plan = planner(points).exactly(count, eps)
    except NoBalancedCuts as failure:
        count = failure.workable
        plan = planner(points).exactly(count, eps)
    owned = np.bincount(plan.owners(points), minlength=count)
    assert plan.slab_count == count
    assert 0 < owned.min() <= owned.max() <= 1.5 * len(points) / count
    assert count < 3 or np.diff(plan.root.cuts).min() >= eps - np.spacing(abs(points).max())


def test_a_cut_goes_where_few_points_lie():
    random = np.random.default_rng(0)
    points = np.concatenate([random.uniform(0, 10, 4500), random.uniform(13, 23, 5500)])[:, None]
    (cut,) = planner(points).exactly(2, 1).root.cuts
    assert 11 <= cut <= 12


def test_the_most_promising_axis_comes_first_and_attempts_are_limited():
    points = np.random.default_rng(0).random((1000, 3)) * [1, 100, 3]
    assert planner(points, max_attempts=1).exactly(8, 1).root.axis == 1
    with pytest.raises(NoBalancedCuts) as failure:
        planner(points, max_attempts=2).exactly(500, 1)
    assert list(failure.value.obstacles) == [1, 2]
    assert "narrower than Eps" in failure.value.obstacles[1]


def test_a_heavy_slab_is_cut_again_on_another_axis():
    along = np.random.default_rng(0).uniform(-500, 500, 20_000)
    cross = np.concatenate(
        [np.column_stack([along, 0 * along]), np.column_stack([0 * along, along])]
    )
    plan = planner(cross).by_size(Leaf(1), target=2000, capacity=4000)
    assert max(loads(plan, cross)) <= 3000
    assert {part.axis for part in plan.root.parts if isinstance(part, Split)} - {plan.root.axis}


def test_a_dense_spot_within_eps_is_split_from_the_rest():
    random = np.random.default_rng(0)
    points = np.concatenate([random.random((8000, 2)) * 0.5 + 500, random.random((2000, 2)) * 1000])
    assert max(loads(planner(points).by_size(Leaf(1), 1000, capacity=8100), points)) <= 8100
    with pytest.raises(TooDense) as failure:
        planner(points).by_size(Leaf(1), 1000, capacity=5000)
    assert failure.value.centre == pytest.approx([500.25, 500.25], abs=0.1)


def test_data_that_cannot_be_cut_runs_in_one_slab():
    points = np.random.default_rng(0).random((5000, 30))
    assert planner(points).by_size(Leaf(2), 500, capacity=10_000).slab_count == 1
