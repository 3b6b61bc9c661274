"""How many points a shuffled record holds at ten billion rows. It plans, and routes one task."""

from types import SimpleNamespace

import numpy as np

from slabscan.partitioning.plan import Leaf
from slabscan.pipeline.plan import Planning
from slabscan.pipeline.sample import MOST_VALUES, Sample
from slabscan.pipeline.ship import ship_partition
from slabscan.points.batch import PointBatch
from slabscan.points.reader import BATCH_ROWS
from slabscan.rows.labels import LabelPartitioner
from slabscan.space import Space

from .inputs import generate
from .measuring import SEED, heading, row
from .tables import EPS

ROWS, CORES = 10**10, 400


def run():
    space, points = Space("euclidean", ("x", "y")), generate("skewed", MOST_VALUES // 2, 2, SEED)
    sample = Sample(
        points, np.ones(len(points)), np.full(len(points), ROWS / len(points)), ROWS // len(points)
    )
    resources = SimpleNamespace(cores=CORES, task_memory=2 << 30)
    eps = EPS * (20_000_000 / ROWS) ** 0.5
    plan = Planning(sample, space, False, resources).by_size(Leaf(eps), suit_cluster=True)

    tasks = LabelPartitioner.for_rows(ROWS, CORES).partitions
    share = generate("skewed", ROWS // tasks, 2, SEED + 1)
    parts = np.array_split(share, len(share) // BATCH_ROWS)
    batches = (PointBatch(np.zeros(len(part), np.int32), part) for part in parts)
    sizes = [shipment.batch.size for shipment in ship_partition(space, plan, batches)]
    heading(
        "Records of unsorted rows", "Rows", "Slabs", "Tasks", "Points in each", "Labels in each"
    )
    labels = ROWS / plan.slab_count / tasks
    row(
        f"{ROWS:,}",
        f"{plan.slab_count:,}",
        f"{tasks:,}",
        f"{np.mean(sizes):,.0f}",
        f"{labels:,.0f}",
    )
