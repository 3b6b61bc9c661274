"""Cluster ids from one run to the next, without Spark."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan.merge.ids import STATUSES, Overlaps, carry_ids

from . import oracle, stages
from .strategies import any_cuts, randoms, scenes


def carried(overlaps, groups, next_id=10):
    found = carry_ids(np.array(groups, float)[:, None], Overlaps(*np.array(overlaps).T), next_id)
    return list(zip(found.ids.tolist(), np.take(STATUSES, found.statuses), strict=True))


@pytest.mark.parametrize(
    ("overlaps", "expected"),
    [
        ([(1, 4, 9)], [(10, "new"), (4, "continued")]),
        ([(0, 4, 2), (1, 4, 9)], [(10, "split"), (4, "continued")]),
        ([(0, 4, 5), (1, 4, 5)], [(4, "continued"), (10, "split")]),
        ([(0, 4, 2), (0, 7, 3)], [(7, "merged"), (10, "new")]),
        ([(0, 4, 3), (0, 7, 3)], [(4, "merged"), (10, "new")]),
        ([(0, 4, 9), (0, 7, 3), (1, 7, 1)], [(4, "continued"), (7, "continued")]),
        ([(0, 4, 2), (0, 7, 3), (0, 4, 2)], [(4, "merged"), (10, "new")]),
    ],
)
def test_each_status(overlaps, expected):
    assert carried(overlaps, [0, 0]) == expected


def test_groups_are_matched_apart():
    found = carried([(0, 4, 1), (2, 4, 1)], [0, 0, 1, 1])
    assert found == [(4, "continued"), (10, "new")] * 2


def model_of(points, result, eps):
    cores = result.is_core
    return stages.Previous(points[cores], result.labels[cores], eps, result.clusters.next_id)


@given(scenes(dimensions=(1, 2, 3, 33)), randoms, st.sampled_from([0.5, 1, 3]))
def test_against_the_oracle_with_any_cuts_and_another_eps(scene, random, factor):
    points, eps, min_pts = scene
    old, new = (points[random.random(len(points)) < 0.8] for _ in range(2))
    old, new = np.vstack([old, points[:1].repeat(min_pts, 0)]), np.vstack([new, points[:1]])
    old_labels, old_cores = oracle.dbscan(old, eps * factor, min_pts)
    previous = stages.Previous(old[old_cores], old_labels[old_cores], eps * factor, 500)
    result = stages.run(new, any_cuts(random, new, lambda: eps), min_pts, previous=previous)
    predicted = oracle.predict(new, old, old_labels, old_cores, eps * factor)
    expected, next_id = oracle.with_carried_ids(*oracle.dbscan(new, eps, min_pts), predicted, 500)
    assert_array_equal(result.labels, expected)
    assert result.clusters.next_id == next_id


def test_no_id_is_reused_in_thirty_nights_and_unchanged_data_keeps_all():
    random, root = np.random.default_rng(0), stages.cut_at([10, 20], 1.0)
    days, previous, ended, statuses = list(random.uniform(0, 30, (36, 130, 2))), None, set(), set()
    for night in range(30):
        points = np.vstack(days[night : night + 7])
        result = stages.run(points, root, 4, previous=previous)
        assert not ended & set(result.labels)
        if previous:
            ended |= set(previous.ids) - set(result.labels)
            statuses |= set(result.clusters.carried.statuses)
        previous = model_of(points, result, 1.0)
    assert len(ended) > 100
    assert len(statuses) == len(STATUSES)
    assert_array_equal(stages.run(points, root, 4, previous=previous).labels, result.labels)
