"""Prediction on one slab: each point gets the cluster of a model's nearest core point."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import task_threads
from ..local_clustering.index.borders import NOWHERE
from ..local_clustering.index.norms import true_distances
from ..local_clustering.prediction import nearest_cores
from ..merge.rules import NOISE
from ..partitioning.plan import Node, Plan
from ..points.batch import PointBatch
from ..points.cluster_index import ClusterIndex
from ..rows.labels import encode
from ..space import Space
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
        self, points: NDArray, cores: PointBatch | None, threads: int
    ) -> NDArray[np.int32]:
        """For points that are embedded in this space. Two link within the smaller of their Eps."""
        clusters = np.full(len(points), NOISE, np.int32)
        if cores is None:
            return clusters
        space, core_points = self.space, self.space.embed(cores.coordinates)
        own_eps, core_eps = self._eps_at(points), self._eps_at(core_points)
        for eps in np.unique(Plan(self.regions).eps):
            rows = np.flatnonzero(own_eps == eps)
            nearest, distances = nearest_cores(
                points.take(rows, axis=0),
                core_points,
                np.minimum(core_eps, eps),
                space.norm,
                space.group_axes,
                threads,
            )
            near = np.flatnonzero(nearest != NOWHERE)
            if self.births:
                found = cores.take(nearest[near])
                places = self.births.clusters.find(
                    found.coordinates[:, : space.group_axes], found.keys
                )
                lengths = space.users_distance(true_distances(space.norm, distances[near]))
                near = near[lengths <= self.births.eps[places]]
            clusters[rows[near]] = cores.keys[nearest[near]]
        return clusters

    def _eps_at(self, points: NDArray) -> NDArray[np.float64]:
        plan = Plan(self.regions)
        return plan.eps[plan.owners(points)]


@dataclass(frozen=True)
class PredictTask(LabellingTask):
    predictor: Predictor

    def label(self, slab: SlabPoints) -> list[SlabLabels]:
        clusters = self.predictor.clusters(slab.points, slab.model, task_threads(self.threads))
        return [SlabLabels(encode(clusters, is_core=False))]
