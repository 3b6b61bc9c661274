"""The steps from a plan to the labels, for DBSCAN, HDBSCAN and prediction."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..engine.caches import Caches
from ..engine.resources import Resources
from ..engine.shuffle import Stage
from ..local_clustering.hierarchy.selection import Selection
from ..progress import Progress, TaskCounter
from ..rows.access import RowAccess
from ..rows.labels import Labelling, Labels
from ..settings import HierarchySettings
from ..space import ANY_DISTANCE
from .cluster import ClusterTask
from .forest import ForestTask
from .gathering import FoundCandidates, FoundGraph
from .hierarchy import build_hierarchy
from .merge import MergeTask, merge
from .number import Clusters, Renumbering, cluster_offsets, renumber
from .predict import PredictTask
from .selecting import choose_clusters
from .ship import ship, ship_model
from .slab_task import SlabReport, SlabTask, of_layer, run_slabs
from .stored import ModelPoints
from .totals import Totals


class Steps(NamedTuple):
    access: RowAccess
    resources: Resources
    caches: Caches
    progress: Progress
    model: ModelPoints | None = None

    def dbscan(self, task: ClusterTask) -> tuple[Labelling, list[Clusters]]:
        clustered, slabs = self._on_slabs(task)

        with self.progress.phase("merge"):
            layers = range(task.layers)
            offsets = np.array(
                [cluster_offsets(of_layer(slabs, n), task.plan.slab_count) for n in layers]
            )
            labels, merges = merge(
                clustered,
                slabs,
                MergeTask(offsets, task.partitioner),
                self.resources.cores,
                self.caches,
            )
            numbers, found = zip(
                *(
                    renumber(
                        of_layer(slabs, n), of_layer(merges, n), offsets[n], task, self._next_id
                    )
                    for n in layers
                ),
                strict=True,
            )

        final_codes = Renumbering(offsets, list(numbers)).final_codes
        return Labelling(labels, final_codes, found[0].totals.rows), list(found)

    def hdbscan(
        self, task: ForestTask, settings: HierarchySettings
    ) -> tuple[Labelling, list[Clusters]]:
        forests, slabs = self._on_slabs(task)
        max_eps = settings.max_eps or ANY_DISTANCE

        with self.progress.phase("merge"):
            hierarchy = build_hierarchy(forests, slabs, task, max_eps)

        with self.progress.phase("select"):
            selection = Selection(settings.selection == "leaf", settings.min_eps)
            labels, found = choose_clusters(
                forests, slabs, hierarchy, task, selection, max_eps, self._next_id
            )

        return Labelling(labels, attrgetter("codes"), found.totals.rows), [found]

    def predict(self, task: PredictTask) -> tuple[Labelling, Totals]:
        """There is nothing to merge."""
        predicted, slabs = self._on_slabs(task, "predict")
        totals = Totals.sum(report.totals for report in slabs)
        return Labelling(predicted.shuffle(Labels), attrgetter("codes"), totals.rows), totals

    def _on_slabs(self, task: SlabTask, phase: str = "cluster") -> tuple[Stage, list[SlabReport]]:
        access, model, space, spread = self.access, self.model, task.space, task.spread
        pair_tasks = len(spread.tasks)
        counter = TaskCounter(pair_tasks, self.resources.tasks_done) if pair_tasks else None
        with self.progress.phase(phase, counter):
            shipped = ship(access, space, task.plan)
            if model:
                shipped = shipped.union(ship_model(model.cores, space, model.routing))
            if pair_tasks:
                blocks = spread.ship(access, space, task.plan, is_model=False)
                if model:
                    blocks = blocks.union(
                        spread.ship(model.cores, space, model.routing, is_model=True)
                    )
                kinds = FoundGraph, FoundCandidates
                shipped = shipped.union(spread.find_pairs(blocks, space, task.search_blocks, kinds))
            return run_slabs(shipped, task, self.caches)

    @property
    def _next_id(self) -> int:
        return self.model.next_id if self.model else 0
