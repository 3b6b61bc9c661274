"""The pipeline: sample, plan, ship, cluster, merge, label."""

from contextlib import ExitStack
from operator import attrgetter

from ..engine.caches import Caches
from ..engine.resources import Resources
from ..files.outputs import Output
from ..local_clustering.kernels import KERNELS
from ..names import check_free
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..progress import Progress
from ..rows.access import RowAccess
from ..rows.choice import open_row_access
from ..rows.labels import CLUSTER, IS_CORE, Labelling, Labels
from ..settings import Settings
from .cluster import ClusterTask
from .curve import joined_curve, probes_to_draw
from .merge import MergeTask, merge
from .number import Clusters, cluster_offsets, renumber
from .outcome import Outcome, Prediction
from .plan import Planning, make_plan
from .predict import PredictTask
from .preparing import notes_on_unknown_units
from .sample import draw_sample
from .scaling import scaled_space
from .ship import ship, ship_model
from .slab_task import run_slabs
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
            plan, space, sample, curve = make_plan(
                access, space, sample, settings, resources, progress
            )

        probes = probes_to_draw(sample, settings.min_pts) if with_curve and not curve else None
        threads, kernel = resources.threads(plan.slab_count), KERNELS[settings.kernel]
        task = ClusterTask(
            space,
            plan,
            access.partitioner,
            threads,
            kernel,
            settings.min_pts,
            probes,
            settings.min_cluster_size,
            previous.predictor if previous else None,
        )
        earlier = None
        if previous:
            with progress.phase("previous"):
                cores = stack.enter_context(open_row_access(previous.cores, resources, output))
                routing = previous.routing(space, plan)
                earlier = EarlierRun(ship_model(cores, space, routing), previous.next_id)
        labelling, found = find_clusters(
            access, task, resources.cores, working_caches, progress, earlier
        )

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            label_columns = dict(zip(settings.label_columns, (CLUSTER, IS_CORE), strict=True))
            rows = access.label(labelling, label_columns, label_caches)

    return Outcome(
        rows=rows,
        caches=label_caches,
        saved=output if output and not output.is_file else None,
        settings=settings,
        columns=columns,
        previous=previous,
        row_access=access.name,
        is_on_driver=access.is_on_driver,
        space=space,
        sample=sample,
        plan=plan,
        clusters=found,
        curve=curve or joined_curve(details.curve for details in found.by_slab.values()),
        notes=(*table.notes, *columns.notes, *notes),
    )


def find_clusters(
    access: RowAccess,
    task: ClusterTask,
    cores: int,
    caches: Caches,
    progress: Progress,
    earlier: EarlierRun | None = None,
) -> tuple[Labelling, Clusters]:
    """The steps from a plan to the labels."""
    with progress.phase("cluster"):
        shipped = ship(access, task.space, task.plan)
        shipped = shipped.union(earlier.core_points) if earlier else shipped
        clustered, slabs = run_slabs(shipped, task, caches)

    with progress.phase("merge"):
        offsets = cluster_offsets(slabs, task.plan.slab_count)
        merge_task = MergeTask(offsets, task.partitioner)
        labels, merges = merge(clustered, slabs, merge_task, cores, caches)
        renumbering, found = renumber(
            slabs, merges, offsets, task, earlier.next_id if earlier else 0
        )

    return Labelling(labels, renumbering.final_codes, found.totals.rows), found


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
