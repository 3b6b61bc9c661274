"""Brings together what the slabs know of each shared point, and applies the rules in `merge`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.caches import Caches
from ..engine.shuffle import Shuffle, Stage
from ..local_clustering.arrays.duplicates import distinct_rows
from ..local_clustering.index.borders import best_candidates
from ..merge.rules import NOISE, Contacts, assign_clusters, find_links
from ..points.fingerprints import fingerprints_of
from ..rows.labels import Codes, LabelPartitioner, Labels, clusters_of, encode, is_core_of
from .boundary import BoundaryReport
from .slab_task import SlabReport, of_layer
from .totals import Totals, totals_by_cluster

SHARED_POINTS_PER_TASK = 2_000_000


class MergeReport(NamedTuple):
    links: NDArray[np.int64]  # pairs of local clusters that are one
    clusters: NDArray[np.int64]
    by_cluster: NDArray[np.int64]  # `totals_by_cluster` of their shared rows
    totals: Totals  # of the shared points
    layer: int


def merge(
    clustered: Stage,
    slabs: list[SlabReport],
    task: MergeTask,
    cores: int,
    caches: Caches,
) -> tuple[Shuffle[Labels], list[MergeReport]]:
    """Runs on the executors. Returns the labels of all points, and the links that were found."""
    labels = clustered.shuffle(Labels)
    shared = sum(report.details.shared for report in of_layer(slabs, 0) if report.details)
    if not shared:
        return labels, []
    partitions = min(len(of_layer(slabs, 0)), max(cores, shared // SHARED_POINTS_PER_TASK))
    merging = clustered.shuffle(BoundaryReport).process(partitions, task)
    merged, reports = merging.keep(MergeReport, caches)
    return labels.union(merged.shuffle(Labels)), reports


@dataclass(frozen=True)
class MergeTask:
    offsets: NDArray[np.int64]  # by layer and slab: how many local clusters the earlier slabs have
    partitioner: LabelPartitioner

    def __call__(self, reports: Iterator[BoundaryReport]) -> Iterator[object]:
        by_owner = defaultdict(list)
        for report in reports:
            by_owner[report.partition].append(report)
        for owner, theirs in by_owner.items():
            batch = next(report.shared.batch for report in theirs if report.shared)
            fingerprints, layers = fingerprints_of(batch.coordinates), []
            for layer in range(len(self.offsets)):
                codes, merged = self._merge(owner, of_layer(theirs, layer), fingerprints)
                layers.append(codes)
                yield merged
            yield from self.partitioner.split(batch.keys, fingerprints, np.column_stack(layers))

    def _merge(
        self, owner: int, reports: list[BoundaryReport], fingerprints: NDArray
    ) -> tuple[Codes, MergeReport]:
        ((batch, own_codes),) = (report.shared for report in reports if report.shared)
        layer = reports[0].layer
        firsts, places = distinct_rows(batch.coordinates)
        points, is_core = batch.coordinates[firsts], is_core_of(own_codes[firsts])
        own_clusters = self.offsets[layer, owner] + clusters_of(own_codes[firsts])
        links = find_links(own_clusters, is_core, self._contacts(points, reports))
        clusters = assign_clusters(own_clusters, is_core, self._nearest(points, reports))[places]
        codes, copies = encode(clusters, is_core[places]), batch.rows_per_point
        joined, among = np.unique(clusters, return_inverse=True)
        dense_codes = encode(among, is_core[places])
        by_cluster = totals_by_cluster(fingerprints, dense_codes, copies, len(joined))
        totals = Totals.of(fingerprints, codes, copies)
        is_cluster = joined != NOISE
        return codes, MergeReport(links, joined[is_cluster], by_cluster[is_cluster], totals, layer)

    def _contacts(self, points: NDArray[np.float64], reports: list[BoundaryReport]) -> Contacts:
        return Contacts(
            _find(points, [each.contacts.points for each in reports]),
            np.concatenate([self._overall(each, each.contacts.clusters) for each in reports]),
        )

    def _nearest(self, points: NDArray[np.float64], reports: list[BoundaryReport]) -> Contacts:
        """For each border point, the cluster of its nearest core point in any slab."""
        borders = _find(points, [each.contacts.borders for each in reports])
        clusters = [self._overall(each, each.contacts.border_clusters) for each in reports]
        best = best_candidates(
            borders,
            np.concatenate([each.contacts.border_distances for each in reports]),
            np.concatenate([each.contacts.border_cores for each in reports]),
        )
        return Contacts(borders[best], np.concatenate(clusters)[best])

    def _overall(self, report: BoundaryReport, clusters: NDArray[np.int32]) -> NDArray[np.int64]:
        """A slab's local clusters, as counted across all slabs."""
        return self.offsets[report.layer, report.slab] + clusters.astype(np.int64)


def _find(distinct: NDArray[np.float64], wanted: list[NDArray[np.float64]]) -> NDArray[np.int32]:
    return distinct_rows(np.concatenate([distinct, *wanted]))[1][len(distinct) :]
