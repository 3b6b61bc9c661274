"""HDBSCAN on one slab: the spanning forest of the points that it owns, and its links to others.

A slab sees twice the longest link past its cuts, so it knows the core distance of every point that
one of its own could be linked with. The forest stays on the executor, where the later steps use it.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import task_threads
from ..engine.shuffle import Checksum
from ..local_clustering.hierarchy.forest import Linking
from ..local_clustering.hierarchy.skeleton import Anchors, Skeleton, contract
from ..points.batch import PointBatch
from ..points.fingerprints import fingerprints_of
from ..rows.labels import LabelPartitioner
from ..settings import Settings
from .plan import Planned
from .predict import Predictor
from .ship import OVERLAP
from .slab_task import SlabCounts, SlabPoints, SlabReport, SlabTask
from .totals import Totals

_VALUES_PER_RECORD = 1 << 16


class SlabForest(NamedTuple):
    """Shrunk as far as it can be while any shared point may turn out to be a terminal."""

    slab: int
    skeleton: Skeleton
    shared: NDArray[np.float64]  # the first vertices, embedded
    groups: NDArray[np.float64]  # by vertex


class AnchoredPoints(NamedTuple):
    """Some of a slab's own points. They follow its `SlabForest`."""

    batch: PointBatch
    anchors: Anchors
    old_ids: NDArray[np.int32] | None  # what an earlier model predicts


class ForestDetails(NamedTuple):
    """The links between the points of different slabs."""

    ends: NDArray[np.float64]  # link, end, axis
    lengths: NDArray[np.float64]
    counts: SlabCounts


@dataclass(frozen=True)
class ForestTask(SlabTask):
    linking: Linking
    previous: Predictor | None = None

    @classmethod
    def of(
        cls,
        planned: Planned,
        settings: Settings,
        partitioner: LabelPartitioner,
        threads: int | None,
        previous: Predictor | None,
    ) -> ForestTask:
        plan, space, *_ = planned
        size, longest = settings.min_cluster_size, plan.root.largest_eps
        linking = Linking(space.norm, settings.min_pts, size, longest, space.users_distance)
        return cls(space, plan, partitioner, threads, linking, previous)

    def process(self, slab: SlabPoints) -> Iterator[object]:
        started, threads = time.perf_counter(), task_threads(self.threads)
        points = slab.points[:]
        firsts, places = _distinct_in_fixed_order(points)
        copies = np.bincount(places, slab.rows).astype(float, copy=False)
        is_owned = slab.roles != OVERLAP
        forest = self.linking.forest(points.take(firsts, axis=0), copies, threads, is_owned[firsts])
        firsts, positions = firsts.take(forest.rows), np.empty(len(firsts), np.int32)
        positions[forest.rows] = np.arange(len(firsts))
        roles, size = slab.roles.take(firsts), self.linking.min_size
        strip, shared = np.flatnonzero(roles != 0), np.flatnonzero(roles > 0)
        ends, lengths = self._crossing_links(points[firsts[strip]], forest.cores[strip])
        skeleton, anchors = contract(copies.take(forest.rows), forest.links, shared, size)
        counts = SlabCounts.of(slab, time.perf_counter() - started)

        checksum, overlap_checksum = slab.checksums(np.zeros(len(places), np.int32))
        yield Checksum(checksum)
        totals = Totals(usable=counts.rows, missing=slab.batch.missing)
        yield SlabReport(
            slab.number, totals, overlap_checksum, ForestDetails(ends, lengths, counts)
        )
        groups = points[firsts[skeleton.points], : self.space.group_axes]
        yield SlabForest(slab.number, skeleton, points[firsts[shared]], groups)
        owned, old_ids = np.flatnonzero(is_owned), self._old_ids(slab, threads)
        for some in np.array_split(owned, len(owned) * points.shape[1] // _VALUES_PER_RECORD + 1):
            at = positions.take(places.take(some))
            theirs = Anchors(anchors.vertices.take(at), anchors.lengths.take(at))
            yield AnchoredPoints(
                slab.batch.take(some), theirs, None if old_ids is None else old_ids[some]
            )

    def _crossing_links(self, points: NDArray, cores: NDArray) -> tuple[NDArray, NDArray]:
        if not len(points):
            return np.empty((0, 2, points.shape[1])), np.empty(0)
        links = self.linking.links_between(points, cores, self.plan.owners(points))
        return points[links.ends], links.lengths

    def _old_ids(self, slab: SlabPoints, threads: int) -> NDArray[np.int32] | None:
        if self.previous is None:
            return None
        return self.previous.clusters(slab, slice(None), threads)


def _distinct_in_fixed_order(
    points: NDArray[np.float64],
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `distinct_rows`, but a slab that Spark computes again must get the very same forest."""
    hashes = fingerprints_of(points)
    order = np.argsort(hashes)
    is_first = np.diff(hashes.take(order), prepend=hashes[order[0]] ^ 1) != 0
    repeats = np.flatnonzero(~is_first)
    is_first[repeats] = (points[order[repeats]] != points[order[repeats - 1]]).any(axis=1)
    places = np.empty(len(order), np.intp)
    places[order] = np.cumsum(is_first) - 1
    return order[is_first], places
