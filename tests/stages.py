"""Runs the pipeline's own steps on arrays, so that thousands of cases need no JVM."""

from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slabscan.engine.caches import Caches
from slabscan.engine.driver_shuffle import DriverStage
from slabscan.local_clustering.eps.k_distance import Neighbours, gather_neighbours
from slabscan.local_clustering.hierarchy.forest import Linking
from slabscan.local_clustering.index.norms import EUCLIDEAN
from slabscan.local_clustering.kernels import KERNELS
from slabscan.partitioning.plan import Leaf, Plan, Split
from slabscan.partitioning.planner import Planner
from slabscan.pipeline.blocks import Spread
from slabscan.pipeline.cluster import ClusterTask
from slabscan.pipeline.curve import Curve
from slabscan.pipeline.forest import ForestTask
from slabscan.pipeline.number import Clusters
from slabscan.pipeline.plan import HIERARCHY_OVERLAP
from slabscan.pipeline.predict import Predictor
from slabscan.pipeline.steps import Steps
from slabscan.pipeline.stored import ModelPoints, StoredModel
from slabscan.points.fingerprints import fingerprints_of
from slabscan.points.reader import PointReader
from slabscan.progress import Progress
from slabscan.rows.access import RowAccess
from slabscan.rows.labels import PROBABILITY, LabelPartitioner, clusters_of, is_core_of
from slabscan.settings import HierarchySettings
from slabscan.space import ANY_DISTANCE, Space, TimeAxis

TWO_CORES = SimpleNamespace(cores=2, tasks_done=lambda _: None)


class Result(NamedTuple):
    labels: np.ndarray
    is_core: np.ndarray
    sizes: np.ndarray
    queries: int
    clusters: Clusters


class ArrayAccess(RowAccess):
    """Rows in several partitions, each of which is one bucket."""

    def __init__(self, points, reader, weights=None, partitions=1, keys=None):
        self.points, self.reader, self.rows = points, reader, len(points)
        self.partitioner = LabelPartitioner(2)
        self.buckets = (np.arange(len(points)) * partitions // len(points)).astype(np.int32)
        axes = dict(zip(reader.group_columns + reader.coordinate_columns, points.T, strict=True))
        columns = {"key": self.buckets if keys is None else keys.astype(np.int32), **axes}
        rows = pa.record_batch(columns if weights is None else {**columns, "weight": weights})
        self.batches = [rows.filter(self.buckets == each) for each in np.unique(self.buckets)]

    def scan_arrow(self, task, one_in):
        return DriverStage([record for batch in self.batches for record in task(iter([batch]))])

    def collect_arrow(self):
        return self.batches

    def label(self, labelling, columns=None, caches=None):
        """The rows' codes."""
        known = {
            key: code
            for labels in labelling.labels.records
            for key, code in zip(
                zip(labels.buckets.tolist(), labels.fingerprints.tolist(), strict=True),
                labelling.final_codes(labels).tolist(),
                strict=True,
            )
        }
        wanted = zip(
            self.buckets.tolist(), fingerprints_of(self.points + 0.0).tolist(), strict=True
        )
        return np.array([known[key] for key in wanted])


def space_of(points, metric="euclidean"):
    return Space(metric, tuple(f"x{axis}" for axis in range(points.shape[1])))


def cut_at(cuts, eps, axis=0):
    return Split(axis, tuple(cuts), (Leaf(eps),) * (len(cuts) + 1))


def balanced(points, slabs, eps, kernel="exact"):
    planner = Planner(
        points, np.ones(len(points)), range(points.shape[1]), None, KERNELS[kernel].overlap
    )
    return planner.exactly(slabs, eps).root


def curve_of(points, min_pts):
    _, firsts, copies = np.unique(points, axis=0, return_index=True, return_counts=True)
    distinct, copies = points[np.sort(firsts)], copies[np.argsort(firsts)].astype(float)
    found = Neighbours.none(len(distinct), min_pts)
    gather_neighbours(found, distinct, distinct, copies, EUCLIDEAN, 1)
    return Curve.of(distinct, found.k_distances(EUCLIDEAN))


def space_in_time(points, eps, within, metric="euclidean"):
    """For points whose last axis is the time."""
    space = replace(space_of(points[:, :-1], metric), time=TimeAxis("t", within, False))
    return space.suited_to(space.embed_eps(eps))


class Previous(NamedTuple):
    cores: np.ndarray
    ids: np.ndarray
    eps: float
    next_id: int


def run(
    points,
    root,
    min_pts,
    kernel="exact",
    metric="euclidean",
    weights=None,
    partitions=1,
    space=None,
    previous=None,
    blocks=None,
    **options,
):
    space, kernel = space or space_of(points, metric), KERNELS[kernel]
    reader = PointReader(space, weight_name=None if weights is None else "w", min_pts=min_pts)
    access = ArrayAccess(points, reader, weights, partitions)
    plan = Plan(root, kernel.overlap)
    earlier = None
    if previous:
        options["previous"] = Predictor(space, Leaf(previous.eps))
        cores = ArrayAccess(previous.cores, PointReader(space), keys=previous.ids)
        routing = StoredModel(None, options["previous"], None).routing(space, plan)
        earlier = ModelPoints(cores, routing, previous.next_id)
    spread = Spread(blocks or {}, pairs_with_model=bool(previous))
    task = ClusterTask(
        space, plan, access.partitioner, 1, kernel, min_pts, spread=spread, **options
    )
    labelling, (found, *_) = Steps(access, TWO_CORES, Caches(), Progress(), earlier).dbscan(task)
    codes, queries = access.label(labelling), sum(each.queries for each in found.by_slab.values())
    return Result(
        clusters_of(codes).squeeze(1) if task.layers == 1 else clusters_of(codes),
        is_core_of(codes[:, 0]),
        found.sizes,
        queries,
        found,
    )


def run_hdbscan(
    points,
    cuts,
    min_size,
    min_pts,
    metric="euclidean",
    max_eps=None,
    min_eps=0,
    selection="eom",
    groups=None,
):
    """Labels, probabilities and births. `cuts` makes a plan from the embedded points and an Eps."""
    space = replace(space_of(points, metric), group_axes=0 if groups is None else 2)
    points = points if groups is None else np.column_stack([groups, groups * 0, points])
    access = ArrayAccess(points, PointReader(space), partitions=2)
    longest = space.embed_eps(max_eps) if max_eps else ANY_DISTANCE
    plan = Plan(cuts(space.embed(points), longest), HIERARCHY_OVERLAP)
    linking = Linking(space.norm, min_pts, min_size, longest, space.users_distance)
    task = ForestTask(space, plan, access.partitioner, 1, linking)
    steps = Steps(access, TWO_CORES, Caches(), Progress())
    labelling, (found,) = steps.hdbscan(task, HierarchySettings(max_eps, min_eps, selection))
    codes = access.label(labelling)
    return clusters_of(codes[:, 0]), PROBABILITY.from_codes(codes[:, 1]), found
