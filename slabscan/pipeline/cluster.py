"""DBSCAN on one slab, and what the merge must know about the slab's boundary."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import task_gpu, task_threads
from ..local_clustering.arrays.order import first_axes
from ..local_clustering.arrays.vectors import Points
from ..local_clustering.kernels import KERNELS
from ..local_clustering.labelling import cluster_slab, label_pairs
from ..local_clustering.pairs.kernel import connect_parts, partial_graph
from ..local_clustering.slab import Kernel, LocalClusters, Slab
from ..merge.ids import Overlaps
from ..points.batch import PointBatch
from ..rows.labels import Codes, LabelPartitioner, encode
from ..settings import Settings
from ..space import units_per_weight
from .blocks import Blocks, Spread
from .boundary import BoundaryContacts, BoundaryReport, SharedPoints
from .curve import Curve, curve_in_slab, share_to_draw
from .gathering import FoundCandidates, FoundGraph, Gathered
from .plan import Planned
from .predict import Predictor
from .ship import OVERLAP
from .slab_task import LabellingTask, SlabCounts, SlabLabels, SlabPoints
from .totals import totals_by_cluster

# Outlines and maps find a cluster by these axes of its smallest core point.
KEPT_AXES = 8


class ClusterDetails(NamedTuple):
    smallest: NDArray[np.float64]  # by local cluster: its smallest core point
    # By local cluster, for the rows that no other slab sees: `totals_by_cluster`, or only its first
    # column, the size, if no cluster can be dropped.
    totals: NDArray[np.int64]
    overlaps: Overlaps | None  # of the local clusters with those of an earlier run
    shared: int  # points that the slab owns and other slabs see too
    counts: SlabCounts


@dataclass(frozen=True)
class ClusterTask(LabellingTask):
    kernel: Kernel
    min_pts: int
    probed_share: float = 0  # of the points, to measure the k-distance at, on the way
    min_cluster_size: int = 1
    previous: Predictor | None = None
    several_eps: tuple[float, ...] = ()  # one for each layer; the plan has the largest

    @classmethod
    def of(
        cls,
        planned: Planned,
        settings: Settings,
        partitioner: LabelPartitioner,
        threads: int | None,
        previous: Predictor | None,
        with_curve: bool,
    ) -> ClusterTask:
        plan, space, sample, curve, blocks = planned
        return cls(
            space,
            plan,
            partitioner,
            threads,
            kernel=KERNELS[settings.kernel],
            min_pts=settings.min_pts,
            probed_share=share_to_draw(sample, settings.min_pts) if with_curve and not curve else 0,
            min_cluster_size=settings.min_cluster_size,
            previous=previous,
            several_eps=tuple(map(space.embed_eps, settings.several_eps)),
            spread=Spread(blocks, pairs_with_model=previous is not None),
            device=settings.device,
        )

    @property
    def layers(self) -> int:
        return len(self.several_eps) or 1

    def label(self, slab: SlabPoints) -> list[SlabLabels]:
        overlap = np.flatnonzero(slab.roles == OVERLAP)
        owners = np.full(len(slab.roles), slab.number, np.int32)
        owners[overlap] = self.plan.owners(slab.points[overlap])
        points = self._for_kernel(slab.number, slab.points, slab.batch, owners, self.threads)
        each_eps, layers, local = self.several_eps or [points.eps], {}, None
        for layer in np.argsort(each_eps)[::-1].tolist():
            points, started = points.with_eps(each_eps[layer], wider=local), time.perf_counter()
            if slab.gathered:
                local = _from_blocks(points, slab.gathered, layer)
            else:
                local = cluster_slab(points, self.kernel)
            counts = SlabCounts.of(slab, time.perf_counter() - started)
            curve = None if layer else self._curve(slab, points)
            counts = counts._replace(queries=local.queries, curve=curve)
            layers[layer] = self._label_layer(slab, local, counts, owners, layer)
        return [layers[layer] for layer in sorted(layers)]

    def search_blocks(self, blocks: Blocks) -> Iterator[FoundGraph | FoundCandidates]:
        if self.previous and blocks.pair.is_with_model:
            yield from self.previous.search_blocks(blocks, task_gpu(self.device))
            return
        number = blocks.pair.slab
        vectors = self.space.vectors(blocks.values, blocks.batch.coordinates)
        owners = (
            self.plan.owners(vectors[:]) if np.ptp(self.plan.eps) else np.full(len(vectors), number)
        )
        points = self._for_kernel(number, vectors, blocks.batch, owners, threads=1)
        for layer, eps in enumerate(self.several_eps or [points.eps]):
            graph = partial_graph(points.with_eps(eps), blocks.split)
            yield from FoundGraph.in_records(number, layer, graph, blocks.fingerprints)

    def _label_layer(
        self,
        slab: SlabPoints,
        local: LocalClusters,
        counts: SlabCounts,
        owners: NDArray,
        layer: int,
    ) -> SlabLabels:
        codes = encode(local.labels, local.is_core)
        totals = totals_by_cluster(slab.fingerprints, codes, slab.final_rows, len(local.firsts))
        details = ClusterDetails(
            smallest=self._sort_keys(slab, local),
            totals=totals if self.min_cluster_size > 1 else totals[:, :1].copy(),
            overlaps=self._overlaps(slab, local),
            shared=int(np.count_nonzero(slab.roles > 0)),
            counts=counts,
        )
        return SlabLabels(codes, details, tuple(_boundary(slab, local, codes, owners, layer)))

    def _for_kernel(
        self, number: int, points: Points, batch: PointBatch, owners: NDArray, threads: int | None
    ) -> Slab:
        eps, weights = self.plan.eps, batch.weights
        return Slab(
            points=points,
            eps=float(eps[number]),
            min_pts=self.min_pts * (1 if weights is None else units_per_weight(self.min_pts)),
            norm=self.space.norm,
            weights=batch.copies if weights is None else weights,
            owned=owners == number if len(eps) > 1 else None,
            owner_eps=eps[owners] if np.ptp(eps) else None,
            group_axes=self.space.group_axes,
            threads=task_threads(threads),
            gpu=task_gpu(self.device),
        )

    def _sort_keys(self, slab: SlabPoints, local: LocalClusters) -> NDArray[np.float64]:
        """A lone slab's clusters are in order already, so their first axes are enough."""
        is_alone = self.plan.slab_count == 1
        axes = self.space.group_axes + KEPT_AXES if is_alone else slab.points.shape[1]
        return first_axes(slab.points, local.firsts, axes)

    def _overlaps(self, slab: SlabPoints, local: LocalClusters) -> Overlaps | None:
        if self.previous is None:
            return None
        cores = np.flatnonzero(local.is_core & (slab.roles != OVERLAP))
        old_ids = self.previous.clusters(
            slab, cores, task_threads(self.threads), task_gpu(self.device)
        )
        known = cores[old_ids >= 0]
        rows = slab.rows[known]
        return Overlaps(local.labels[known], old_ids[old_ids >= 0], rows).summed()

    def _curve(self, slab: SlabPoints, points: Slab) -> Curve | None:
        if not self.probed_share or slab.gathered:
            return None
        return curve_in_slab(points, slab.fingerprints, slab.rows, self.probed_share, self.min_pts)


def _from_blocks(points: Slab, gathered: Gathered, layer: int) -> LocalClusters:
    """The pairs name only the first row of each point, so that one gets the weight of all."""
    firsts = gathered.representatives
    weights = np.bincount(firsts, points.weights, len(firsts)).astype(float)
    points = replace(points, weights=weights)
    local = label_pairs(points, connect_parts(points, partial(gathered.graphs, layer)))
    return local._replace(labels=local.labels[firsts], is_core=local.is_core[firsts])


def _boundary(
    slab: SlabPoints, local: LocalClusters, codes: Codes, owners: NDArray[np.int32], layer: int
) -> Iterator[BoundaryReport]:
    """A report for each owner of a point that this slab does not have to itself."""
    is_boundary, coordinates = slab.roles != 0, slab.batch.coordinates
    boundary, borders = np.flatnonzero(is_boundary), local.borders()
    near_boundary = np.flatnonzero(is_boundary[borders.rows])
    for owner in np.unique(owners[boundary]).tolist():
        theirs, is_own = boundary[owners[boundary] == owner], owner == slab.number
        cores = theirs[local.is_core[theirs] & (not is_own)]
        touching = local.contacts[owners[local.contacts[:, 0]] == owner]
        rows, nearest, distances = (
            values[near_boundary[owners[borders.rows[near_boundary]] == owner]]
            for values in borders
        )
        contacts = BoundaryContacts(
            points=coordinates[np.concatenate([cores, touching[:, 0]])],
            clusters=np.concatenate([local.labels[cores], touching[:, 1]]).astype(np.int32),
            borders=coordinates[rows],
            border_clusters=local.labels[rows].astype(np.int32),
            border_distances=distances,
            border_cores=slab.points[nearest],
        )
        shared = SharedPoints(slab.batch.take(theirs), codes[theirs]) if is_own else None
        yield BoundaryReport(owner, slab.number, layer, contacts, shared)
