import numpy as np

from slabscan.pipeline.sample import draw_sample
from slabscan.points.fingerprints import fingerprints_of
from slabscan.points.reader import PointReader

from . import stages


def sample_of(points, partitions):
    space = stages.space_of(points)
    return draw_sample(stages.ArrayAccess(points, PointReader(space), None, partitions), space)


def test_the_sample_depends_on_the_data_alone():
    points = np.random.default_rng(0).random((300_000, 2))
    one, other = sample_of(points, 1), sample_of(points[::-1].copy(), 7)
    assert np.array_equal(one.points, other.points)
    assert 0.98 < one.work.sum() / len(points) < 1.02


def test_a_much_repeated_point_that_is_drawn_has_a_bounded_load(monkeypatch):
    monkeypatch.setattr("slabscan.pipeline.sample.MOST_WORK", 100)
    points = np.random.default_rng(0).random((400_000, 2))
    points[:200_000] = points[np.flatnonzero(fingerprints_of(points) % 8 == 0)[0]]
    sample = sample_of(points, 2)
    assert (sample.copies.max(), sample.work.max()) == (200_000, 100)
