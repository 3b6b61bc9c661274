"""What a slab's task proves about the points that it saw."""

import numpy as np
import pytest

from slabscan import InputError
from slabscan.engine.caches import Caches
from slabscan.engine.driver_shuffle import DriverShuffle
from slabscan.engine.shuffle import Checksum
from slabscan.local_clustering.kernels import KERNELS
from slabscan.partitioning.plan import Plan
from slabscan.pipeline.cluster import ClusterTask
from slabscan.pipeline.ship import ship
from slabscan.pipeline.slab_task import run_slabs
from slabscan.points.reader import PointReader
from slabscan.rows.labels import LabelPartitioner

from . import stages

POINTS = np.random.default_rng(0).integers(20, size=(300, 2)).astype(float)
SPACE, PLAN = stages.space_of(POINTS), Plan(stages.cut_at([10], 1.0))
TASK = ClusterTask(SPACE, PLAN, LabelPartitioner(1), 1, KERNELS["exact"], 4)


def shipments(points, partitions=1):
    """All in one bucket, however the points are batched."""
    access = stages.ArrayAccess(points, PointReader(SPACE), None, partitions)
    return [
        each._replace(batch=each.batch._replace(keys=each.batch.keys * 0))
        for each in ship(access, SPACE, PLAN).records
    ]


def checksums(shipped):
    stage, _ = run_slabs(DriverShuffle(shipped), TASK, Caches())
    return stage.collect(Checksum)


def test_order_and_batching_change_no_checksum_but_one_more_copy_does():
    first = checksums(shipments(POINTS))
    assert checksums(shipments(POINTS[::-1].copy(), partitions=5)) == first
    assert checksums(shipments(np.vstack([POINTS, POINTS[:1]]))) != first


def test_slabs_that_saw_different_overlaps_are_not_merged():
    changed = np.vstack([POINTS, [[9.5, 3]]])
    mixed = [shipments(POINTS)[0], shipments(changed)[1]]
    with pytest.raises(InputError, match="input has changed"):
        run_slabs(DriverShuffle(mixed), TASK, Caches())
