"""Calls the pipeline's own stages one after another, so that thousands of cases need no JVM."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from slabscan.local_clustering.eps.k_distance import Neighbours, gather_neighbours
from slabscan.local_clustering.kernels import KERNELS
from slabscan.partitioning.plan import Leaf, Plan, Split
from slabscan.partitioning.planner import Planner

from slabscan.pipeline.blocks import Block, Layout, Packer, collapse
from slabscan.pipeline.clustering import SlabWork
from slabscan.pipeline.curve import Curve
from slabscan.pipeline.labels import Homes
from slabscan.pipeline.merging import MergeWork
from slabscan.pipeline.messages import Kind
from slabscan.pipeline.numbering import cluster_offsets, renumber
from slabscan.pipeline.shipping import ship_partition
from slabscan.space import Space


class Result(NamedTuple):
    labels: np.ndarray
    is_core: np.ndarray
    sizes: np.ndarray
    queries: int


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
    distinct, _ = collapse(Block(np.zeros((len(points), 1), np.int64), points), points)
    found = Neighbours.none(len(distinct.points), min_pts)
    gather_neighbours(found, distinct.points, distinct.points, distinct.counts, 0, 1)
    return Curve.of(distinct.points, found.k_distances(0))


def run(points, root, min_pts, kernel="exact", metric="euclidean", weights=None, partitions=1):
    columns = {"key0": np.arange(len(points)), **{f"x{i}": axis for i, axis in enumerate(points.T)}}
    rows = pa.record_batch(columns if weights is None else {**columns, "weight": weights})
    layout = Layout(True, points.shape[1], weight_name=None if weights is None else "weight")
    packer, homes = Packer(layout, space_of(points, metric), min_pts), Homes(1, by_position=True)
    plan, size = Plan(root, KERNELS[kernel].overlap), -(-len(points) // partitions)
    mail = defaultdict(list)

    def post(messages):
        for message in messages:
            mail[message.kind].append(message.body)

    for start in range(0, len(points), size):
        post(ship_partition(packer, plan, homes, [rows[start : start + size]]))
    post(SlabWork(packer, plan, KERNELS[kernel], homes, threads=1)(mail.pop(Kind.POINTS)))
    slabs = sorted(mail.pop(Kind.REPORT), key=lambda report: report.slab)
    post(MergeWork(cluster_offsets(slabs), homes)(mail[Kind.SHARED]))
    renumbering, sizes = renumber(slabs, mail[Kind.REPORT], 0)
    codes = np.concatenate(
        [codes for _, codes in sorted(renumbering.codes_by_run(mail[Kind.LABELS]))]
    )
    return Result(codes >> 1, codes & 1 == 1, sizes, sum(report.queries for report in slabs))
