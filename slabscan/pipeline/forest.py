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
from ..local_clustering.hierarchy.spanning import Links
from ..points.fingerprints import fingerprints_of
from ..rows.labels import LabelPartitioner
from ..settings import Settings
from .plan import Planned
from .predict import Predictor
from .ship import OVERLAP
from .slab_task import SlabCounts, SlabPoints, SlabReport, SlabTask
from .totals import Totals


class SlabForest(NamedTuple):
    slab: int
    links: Links
    points: NDArray[np.float64]  # distinct and embedded; those of the overlap have no links
    shared: NDArray[np.intp]  # the points that it owns and other slabs see too
    old_ids: NDArray[np.int32] | None  # by point: what an earlier model predicts
    # By owned point as it was shipped.
    places: NDArray[np.int32]  # among the distinct points
    keys: NDArray[np.int32]
    fingerprints: NDArray[np.int64]
    rows: NDArray[np.int32]

    @property
    def copies(self) -> NDArray[np.float64]:
        return np.bincount(self.places, self.rows, len(self.points)).astype(float, copy=False)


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
    ) -> "ForestTask":
        plan, space, *_ = planned
        size, longest = settings.min_cluster_size, plan.root.largest_eps
        linking = Linking(space.norm, settings.min_pts, size, longest, space.users_distance)
        return cls(space, plan, partitioner, threads, linking, previous)

    def process(self, slab: SlabPoints) -> Iterator[object]:
        started, threads = time.perf_counter(), task_threads(self.threads)
        firsts, places = _distinct_in_fixed_order(slab.points)
        copies, is_owned = np.bincount(places, slab.batch.rows_per_point), slab.roles != OVERLAP
        forest = self.linking.forest(
            slab.points.take(firsts, axis=0), copies, threads, is_owned[firsts]
        )
        firsts, positions = firsts.take(forest.rows), np.empty(len(firsts), np.int32)
        positions[forest.rows] = np.arange(len(firsts))
        points, roles, owned = (
            slab.points.take(firsts, axis=0),
            slab.roles[firsts],
            np.flatnonzero(is_owned),
        )
        ends, lengths = self._crossing_links(points[roles != 0], forest.cores[roles != 0])
        counts = SlabCounts.of(slab, time.perf_counter() - started)

        checksum, overlap_checksum = slab.checksums(np.zeros(len(places), np.int32))
        yield Checksum(checksum)
        totals = Totals(usable=counts.rows, missing=slab.batch.missing)
        yield SlabReport(
            slab.number, totals, overlap_checksum, ForestDetails(ends, lengths, counts)
        )
        yield SlabForest(
            slab=slab.number,
            links=forest.links,
            points=points,
            shared=np.flatnonzero(roles > 0),
            old_ids=self._old_ids(slab, firsts, threads),
            places=positions.take(places.take(owned)),
            keys=slab.batch.keys.take(owned),
            fingerprints=slab.fingerprints.take(owned),
            rows=slab.batch.rows_per_point.take(owned).astype(np.int32),
        )

    def _crossing_links(self, points: NDArray, cores: NDArray) -> tuple[NDArray, NDArray]:
        if not len(points):
            return np.empty((0, 2, points.shape[1])), np.empty(0)
        links = self.linking.links_between(points, cores, self.plan.owners(points))
        return points[links.ends], links.lengths

    def _old_ids(self, slab: SlabPoints, firsts: NDArray, threads: int) -> NDArray[np.int32] | None:
        if self.previous is None:
            return None
        points = self.previous.space.embed(slab.batch.coordinates.take(firsts, axis=0))
        return self.previous.clusters(points, slab.model, threads)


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
