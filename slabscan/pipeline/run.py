"""The pipeline: sample, plan, ship, cluster, merge, label."""

from contextlib import ExitStack
from operator import attrgetter

from ..engine.caches import Caches
from ..engine.resources import Resources
from ..files.outputs import Output
from ..local_clustering.kernels import KERNELS
from ..names import check_free
from ..partitioning.plan import Node, Plan
from ..points.columns import PointColumns
from ..points.table import Table
from ..progress import Progress
from ..rows.access import RowAccess
from ..rows.choice import open_row_access
from ..rows.labels import CLUSTER, IS_CORE, Labelling, Labels
from ..settings import Settings
from ..space import Space
from .cluster import ClusterTask
from .curve import joined_curve, probes_to_draw
from .merge import MergeTask, merge
from .number import cluster_offsets, renumber
from .outcome import Clusters, Outcome, Prediction
from .plan import Planning, make_plan
from .predict import PredictTask
from .preparing import checked_columns, notes_on_unknown_units
from .sample import draw_sample
from .scaling import scaled_space
from .ship import ship, ship_as_overlap
from .slab_task import run_slabs
from .totals import Totals


def cluster(
    table: Table,
    settings: Settings,
    progress: Progress,
    output: Output | None = None,
    with_curve: bool = False,
) -> Outcome:
    check_free(settings.label_columns, table.columns)
    columns, resources = checked_columns(table, settings), Resources(table.rows.sparkSession)
    allow_driver = not settings.slabs  # which asks for tasks on the executors
    with ExitStack() as stack:
        working_caches, label_caches = stack.enter_context(Caches()), Caches()

        with progress.phase("sample"):
            access = stack.enter_context(open_row_access(columns, resources, output, allow_driver))
            space = scaled_space(access, settings)
            sample = draw_sample(access, space, settings.slabs)
            notes = tuple(notes_on_unknown_units(columns, settings, space, sample))

        with progress.phase("plan"):
            plan, curve = make_plan(access, space, sample, settings, resources, progress)

        probes = probes_to_draw(sample, settings.min_pts) if with_curve and not curve else None
        threads, kernel = resources.threads(plan.slab_count), KERNELS[settings.kernel]
        task = ClusterTask(
            space, plan, access.partitioner, threads, kernel, settings.min_pts, probes
        )
        labelling, found = find_clusters(access, task, resources.cores, working_caches, progress)

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            label_columns = dict(zip(settings.label_columns, (CLUSTER, IS_CORE), strict=True))
            rows = access.label(labelling, label_columns, label_caches)

    return Outcome(
        rows=rows,
        caches=label_caches,
        is_saved=output is not None and not output.is_file,
        settings=settings,
        columns=columns,
        row_access=access.name,
        space=space,
        sample=sample,
        plan=plan,
        clusters=found,
        curve=curve or joined_curve(details.curve for details in found.by_slab.values()),
        notes=(*table.notes, *columns.notes, *notes),
    )


def find_clusters(
    access: RowAccess, task: ClusterTask, cores: int, caches: Caches, progress: Progress
) -> tuple[Labelling, Clusters]:
    """The steps from a plan to the labels."""
    with progress.phase("cluster"):
        shipped = ship(access, task.space, task.plan)
        clustered, slabs = run_slabs(shipped, task, caches)

    with progress.phase("merge"):
        offsets = cluster_offsets(slabs, task.plan.slab_count)
        merge_task = MergeTask(offsets, access.partitioner)
        labels, merges = merge(clustered, slabs, merge_task, cores, caches)
        renumbering, sizes = renumber(slabs, merges, offsets, task.space.group_axes)

    totals = Totals.sum([report.totals for report in slabs] + [each.totals for each in merges])
    by_slab = {report.slab: report.details for report in slabs if report.details}
    return Labelling(labels, renumbering.final_codes, totals.rows), Clusters(by_slab, sizes, totals)


def predict(
    columns: PointColumns,
    core_columns: PointColumns,
    space: Space,
    regions: Node,
    name: str,
    progress: Progress,
    output: Output | None = None,
) -> Prediction:
    """The same steps for a model's core points and new rows. There is nothing to merge."""
    resources = Resources(columns.table.rows.sparkSession)
    with ExitStack() as stack:
        working_caches, label_caches = stack.enter_context(Caches()), Caches()

        with progress.phase("sample"):
            access = stack.enter_context(open_row_access(columns, resources, output))
            cores = stack.enter_context(open_row_access(core_columns, resources, output))
            sample = draw_sample(access, space).joined(draw_sample(cores, space))

        with progress.phase("plan"):
            planning = Planning(sample, space, access.reader.is_array, resources)
            is_on_driver = access.is_on_driver and cores.is_on_driver
            plan = planning.by_size(regions, suit_cluster=not is_on_driver)

        with progress.phase("predict"):
            shipped = ship(access, space, Plan(plan.root, overlap=0))
            shipped = shipped.union(ship_as_overlap(cores, space, plan))
            task = PredictTask(space, plan, access.partitioner, resources.threads(plan.slab_count))
            predicted, slabs = run_slabs(shipped, task, working_caches)
            totals = Totals.sum(report.totals for report in slabs)

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            labelling = Labelling(predicted.shuffle(Labels), attrgetter("codes"), totals.rows)
            rows = access.label(labelling, {name: CLUSTER}, label_caches)

    return Prediction(rows, label_caches, access.name, totals)
