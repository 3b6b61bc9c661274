"""The pipeline: sample, plan, ship, cluster, merge, label."""

from contextlib import ExitStack
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..engine.caches import Caches
from ..engine.resources import Resources
from ..engine.shuffle import Stage
from ..files.outputs import Output
from ..local_clustering.hierarchy.selection import Selection
from ..names import check_free
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..progress import Progress
from ..rows.access import RowAccess
from ..rows.choice import open_row_access
from ..rows.labels import CLUSTER, IS_CORE, PROBABILITY, LabelColumn, Labelling, Labels
from ..settings import HierarchySettings, Settings
from ..space import ANY_DISTANCE
from .cluster import ClusterTask
from .curve import joined_curve
from .forest import ForestTask
from .hierarchy import build_hierarchy
from .merge import MergeTask, merge
from .number import Clusters, Renumbering, cluster_offsets, renumber
from .outcome import Outcome, Prediction
from .plan import Planning, make_plan
from .predict import PredictTask
from .preparing import notes_on_unknown_units
from .sample import draw_sample
from .scaling import scaled_space
from .selecting import choose_clusters
from .ship import ship, ship_model
from .slab_task import SlabReport, SlabTask, of_layer, run_slabs
from .stored import EarlierRun, StoredModel
from .totals import Totals


def cluster(
    columns: PointColumns,
    settings: Settings,
    progress: Progress,
    output: Output | None = None,
    with_curve: bool = False,
    previous: StoredModel | None = None,
) -> Outcome:
    table, resources = columns.table, Resources(columns.table.rows.sparkSession)
    check_free(settings.label_columns, table.columns)
    allow_driver = not settings.slabs  # which asks for tasks on the executors
    with ExitStack() as stack:
        working_caches, label_caches = stack.enter_context(Caches()), Caches()

        with progress.phase("sample"):
            access = stack.enter_context(open_row_access(columns, resources, output, allow_driver))
            space = scaled_space(access, settings)
            sample = draw_sample(access, space, settings.slabs)
            notes = tuple(notes_on_unknown_units(columns, settings, space, sample))

        with progress.phase("plan"):
            planned = make_plan(access, space, sample, settings, resources, progress)

        earlier = None
        if previous:
            with progress.phase("previous"):
                cores = stack.enter_context(open_row_access(previous.cores, resources, output))
                routing = previous.routing(planned.space, planned.plan)
                earlier = EarlierRun(ship_model(cores, planned.space, routing), previous.next_id)

        steps = Steps(access, resources.cores, working_caches, progress, earlier)
        threads, predictor = (
            resources.threads(planned.plan.slab_count),
            previous.predictor if previous else None,
        )
        if settings.hierarchy:
            task = ForestTask.of(planned, settings, access.partitioner, threads, predictor)
            labelling, found = steps.hdbscan(task, settings.hierarchy)
        else:
            labelling, found = steps.dbscan(
                ClusterTask.of(
                    planned, settings, access.partitioner, threads, predictor, with_curve
                )
            )

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            rows = access.label(labelling, _label_columns(settings), label_caches)

    return Outcome(
        rows=rows,
        caches=label_caches,
        saved=output if output and not output.is_file else None,
        settings=settings,
        columns=columns,
        previous=previous,
        row_access=access.name,
        is_on_driver=access.is_on_driver,
        space=planned.space,
        sample=planned.sample,
        plan=planned.plan,
        layers=found,
        curve=planned.curve or joined_curve(counts.curve for counts in found[0].by_slab.values()),
        notes=(*table.notes, *columns.notes, *notes),
    )


class Steps(NamedTuple):
    """From a plan to the labels."""

    access: RowAccess
    cores: int
    caches: Caches
    progress: Progress
    earlier: EarlierRun | None = None

    def dbscan(self, task: ClusterTask) -> tuple[Labelling, list[Clusters]]:
        clustered, slabs = self._on_slabs(task)

        with self.progress.phase("merge"):
            layers = range(task.layers)
            offsets = np.array(
                [cluster_offsets(of_layer(slabs, n), task.plan.slab_count) for n in layers]
            )
            labels, merges = merge(
                clustered, slabs, MergeTask(offsets, task.partitioner), self.cores, self.caches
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

    def _on_slabs(self, task: SlabTask) -> tuple[Stage, list[SlabReport]]:
        with self.progress.phase("cluster"):
            shipped = ship(self.access, task.space, task.plan)
            shipped = shipped.union(self.earlier.core_points) if self.earlier else shipped
            return run_slabs(shipped, task, self.caches)

    @property
    def _next_id(self) -> int:
        return self.earlier.next_id if self.earlier else 0


def _label_columns(settings: Settings) -> dict[str, LabelColumn]:
    layers = range(len(settings.several_eps) or 1)
    kinds = [kind._replace(layer=layer) for layer in layers for kind in (CLUSTER, IS_CORE)]
    kinds = [CLUSTER, PROBABILITY] if settings.hierarchy else kinds
    return dict(zip(settings.label_columns, kinds, strict=True))


def predict(
    columns: PointColumns,
    model: StoredModel,
    name: str,
    progress: Progress,
    output: Output | None = None,
) -> Prediction:
    """The same steps for a model's core points and new rows. There is nothing to merge."""
    resources, space = Resources(columns.table.rows.sparkSession), model.predictor.space
    with ExitStack() as stack:
        working_caches, label_caches = stack.enter_context(Caches()), Caches()

        with progress.phase("sample"):
            access = stack.enter_context(open_row_access(columns, resources, output))
            cores = stack.enter_context(open_row_access(model.cores, resources, output))
            sample = draw_sample(access, space).joined(draw_sample(cores, space))

        with progress.phase("plan"):
            planning = Planning(sample, space, access.reader.is_array, resources)
            is_on_driver = access.is_on_driver and cores.is_on_driver
            plan = planning.by_size(model.predictor.regions, suit_cluster=not is_on_driver)

        with progress.phase("predict"):
            shipped = ship(access, space, Plan(plan.root, overlap=0))
            shipped = shipped.union(ship_model(cores, space, plan))
            threads = resources.threads(plan.slab_count)
            task = PredictTask(space, plan, access.partitioner, threads, model.predictor)
            predicted, slabs = run_slabs(shipped, task, working_caches)
            totals = Totals.sum(report.totals for report in slabs)

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            labelling = Labelling(predicted.shuffle(Labels), attrgetter("codes"), totals.rows)
            rows = access.label(labelling, {name: CLUSTER}, label_caches)

    return Prediction(rows, label_caches, access.name, totals)
