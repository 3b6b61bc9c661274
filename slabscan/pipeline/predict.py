"""Prediction on one slab: its rows to label, and the model's core points as its overlap."""

from dataclasses import dataclass

import numpy as np

from ..engine.resources import task_threads
from ..local_clustering.index.borders import NOWHERE
from ..local_clustering.prediction import nearest_cores
from ..rows.labels import NOISE, encode
from .ship import OVERLAP
from .slab_task import SlabLabels, SlabPoints, SlabTask


@dataclass(frozen=True)
class PredictTask(SlabTask):
    def label(self, slab: SlabPoints) -> SlabLabels:
        rows, cores = np.flatnonzero(slab.roles != OVERLAP), np.flatnonzero(slab.roles == OVERLAP)
        core_points, eps = slab.points.take(cores, axis=0), self.plan.eps
        core_eps = np.full(len(cores), eps[slab.number])
        if np.ptp(eps):
            core_eps = np.minimum(core_eps, eps[self.plan.owners(core_points)])
        nearest = nearest_cores(
            slab.points.take(rows, axis=0),
            core_points,
            core_eps,
            self.space.norm,
            self.space.group_axes,
            task_threads(self.threads),
        )
        codes, is_near = np.full(len(slab.roles), NOISE, np.int32), nearest != NOWHERE
        codes[rows[is_near]] = encode(slab.batch.keys[cores[nearest[is_near]]], is_core=False)
        return SlabLabels(codes)
