"""Slabs that are spread over the pairs of their blocks, against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan import InputError
from slabscan.partitioning.plan import Leaf, Plan
from slabscan.pipeline.blocks import Spread

from . import oracle, stages
from .strategies import any_cuts, randoms, scenes
from .test_exact import assert_right

SOME = settings(max_examples=40)


def any_blocks(random, root):
    """Most slabs are spread, and some are not."""
    slabs = np.flatnonzero(random.random(root.slab_count) < 0.7)
    return {int(slab): int(random.integers(1, 6)) for slab in slabs}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@SOME
@given(st.data(), randoms, st.booleans())
def test_any_blocks_of_any_slabs(metric, drawn, random, is_weighted):
    points, eps, min_pts = drawn.draw(scenes(metric, most=200))
    weights = random.choice([0, 0.3, 1, 2.5, 1e30], len(points)) if is_weighted else None
    root = any_cuts(random, points, lambda: eps, depth=1)
    options = {
        "metric": metric,
        "weights": weights,
        "partitions": 3,
        "blocks": any_blocks(random, root),
    }
    assert_right(
        stages.run(points, root, min_pts, **options),
        oracle.dbscan(points, eps, min_pts, metric, weights),
    )


@pytest.mark.parametrize(("eps", "min_pts"), [(0.45, 4), (0.6, 9), (0.95, 200)])
def test_embeddings_in_blocks_of_several_tiles(eps, min_pts):
    points = np.random.default_rng(0).normal(size=(2500, 40)).astype(np.float32).astype(float)
    result = stages.run(points, Leaf(np.sqrt(2 * eps)), min_pts, metric="cosine", blocks={0: 2})
    assert_right(result, oracle.dbscan(points, eps, min_pts, "cosine"))


@SOME
@given(scenes(most=200), randoms)
def test_with_each_slabs_own_eps(scene, random):
    points, eps, min_pts = scene
    root = any_cuts(random, points, lambda: eps * random.choice([0.5, 1, 2]), depth=1)
    result = stages.run(points, root, min_pts, blocks=any_blocks(random, root))
    assert_right(result, oracle.dbscan(points, Plan(root).eps[Plan(root).owners(points)], min_pts))


@SOME
@given(scenes(most=200), randoms)
def test_with_a_time_and_several_eps(scene, random):
    places, eps, min_pts = scene
    times = 1.7e9 + random.integers(9, size=len(places))
    points = np.column_stack([places, times])
    options = {"space": stages.space_in_time(points, eps, 2), "several_eps": (2 * eps, eps)}
    result = stages.run(points, Leaf(2 * eps), min_pts, blocks={0: 3}, **options)
    for labels, each in zip(result.labels.T, options["several_eps"], strict=True):
        assert_array_equal(labels, oracle.dbscan(places, each, min_pts, times=times, within=2)[0])


@SOME
@given(scenes(most=200), randoms)
def test_with_a_previous_model(scene, random):
    points, eps, min_pts = scene
    cores = np.unique(points[: len(points) // 2 + 1], axis=0)
    previous = stages.Previous(cores, random.integers(9, size=len(cores)), eps, 9)
    root = any_cuts(random, points, lambda: eps, depth=1)
    spread, plain = (
        stages.run(points, root, min_pts, previous=previous, blocks=each)
        for each in (any_blocks(random, root), {})
    )
    assert_array_equal(spread.labels, plain.labels)
    assert_array_equal(spread.clusters.carried.overlaps, plain.clusters.carried.overlaps)


def test_blocks_that_were_read_from_a_changed_input_are_refused(monkeypatch):
    points, ship = np.random.default_rng(0).normal(size=(50, 3)), Spread.ship

    def ship_fewer(self, access, *others, **keywords):
        return ship(self, stages.ArrayAccess(points[1:], access.reader), *others, **keywords)

    monkeypatch.setattr(Spread, "ship", ship_fewer)
    with pytest.raises(InputError, match="input has changed"):
        stages.run(points, Leaf(1.0), 3, blocks={0: 3})
