"""Prediction on one slab: each point gets the cluster of a model's nearest core point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import task_gpu, task_threads
from ..local_clustering.arrays.vectors import Points
from ..local_clustering.index.borders import NOWHERE, Nearest
from ..local_clustering.index.norms import true_distances
from ..local_clustering.pairs.gpu import Gpu
from ..local_clustering.prediction import Lookup
from ..merge.rules import NOISE
from ..partitioning.plan import Node, Plan
from ..points.batch import PointBatch
from ..points.cluster_index import ClusterIndex
from ..rows.labels import encode
from ..space import Space
from .blocks import Blocks
from .gathering import FoundCandidates
from .slab_task import LabellingTask, SlabLabels, SlabPoints


class Births(NamedTuple):
    """A cluster of HDBSCAN reaches as far as the Eps at which it was born."""

    clusters: ClusterIndex
    eps: NDArray[np.float64]  # in the user's unit


@dataclass(frozen=True)
class Predictor:
    """A model without its core points."""

    space: Space
    regions: Node  # where each Eps holds
    births: Births | None = None  # of an HDBSCAN model, whose regions have the largest

    def clusters(
        self, slab: SlabPoints, rows: NDArray[np.intp] | slice, threads: int, gpu: Gpu | None = None
    ) -> NDArray[np.int32]:
        """For some of the slab's points."""
        if slab.model is None:
            return np.full(slab.batch.size, NOISE, np.int32)[rows]
        if gathered := slab.gathered:
            lookup = self._lookup(
                self.space.vectors(gathered.with_model()), slab.batch.size, threads, None
            )
            clusters = self._clusters_of(lookup.nearest_cores(gathered.candidates()), slab.model)
            return clusters[gathered.representatives[rows]]
        own = slab.batch.coordinates[rows]
        points = self.space.embed(np.concatenate([own, slab.model.coordinates]))
        return self._clusters_of(
            self._lookup(points, len(own), threads, gpu).nearest_cores(), slab.model
        )

    def search_blocks(self, blocks: Blocks, gpu: Gpu | None) -> Iterator[FoundCandidates]:
        assert blocks.split
        points = self.space.vectors(blocks.values, blocks.batch.coordinates)
        cores, _ = self._lookup(points, blocks.split, task_threads(1), gpu).nearest_cores()
        near = np.flatnonzero(cores != NOWHERE)
        pairs = np.column_stack([near, cores[near] + blocks.split])
        yield FoundCandidates(blocks.pair.slab, blocks.fingerprints[pairs])

    def _lookup(self, points: Points, new: int, threads: int, gpu: Gpu | None) -> Lookup:
        regions = Plan(self.regions)
        eps = regions.eps[regions.owners(points[:])] if np.ptp(regions.eps) else regions.eps[:1]
        return Lookup(points, new, eps, self.space.norm, self.space.group_axes, threads, gpu)

    def _clusters_of(self, nearest: Nearest, model: PointBatch) -> NDArray[np.int32]:
        space, near = self.space, np.flatnonzero(nearest.cores != NOWHERE)
        if self.births:
            cores = nearest.cores[near]
            places = self.births.clusters.find(
                model.coordinates[cores, : space.group_axes], model.keys[cores]
            )
            lengths = space.users_distance(true_distances(space.norm, nearest.distances[near]))
            near = near[lengths <= self.births.eps[places]]
        clusters = np.full(len(nearest.cores), NOISE, np.int32)
        clusters[near] = model.keys[nearest.cores[near]]
        return clusters


@dataclass(frozen=True)
class PredictTask(LabellingTask):
    predictor: Predictor

    def label(self, slab: SlabPoints) -> list[SlabLabels]:
        threads, gpu = task_threads(self.threads), task_gpu(self.device)
        return [SlabLabels(encode(self.predictor.clusters(slab, slice(None), threads, gpu), False))]

    def search_blocks(self, blocks: Blocks) -> Iterator[FoundCandidates]:
        return self.predictor.search_blocks(blocks, task_gpu(self.device))
