"""The pipeline: sample, plan, ship, cluster, merge, label."""

from contextlib import ExitStack

from ..engine.caches import Caches
from ..engine.resources import Resources
from ..files.outputs import Output
from ..names import check_free
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..progress import Progress
from ..rows.choice import open_row_access
from ..rows.labels import CLUSTER, IS_CORE, PROBABILITY, LabelColumn
from ..settings import Settings
from .blocks import Spread
from .cluster import ClusterTask
from .curve import joined_curve
from .forest import ForestTask
from .outcome import Outcome, Prediction
from .plan import Planning, make_plan
from .predict import PredictTask
from .preparing import notes_on_unknown_units
from .sample import draw_sample
from .scaling import scaled_space
from .steps import Steps
from .stored import ModelPoints, StoredModel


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
    allow_driver = not settings.slabs and settings.device != "cuda"  # those ask for executors
    with ExitStack() as stack:
        with progress.phase("sample"):
            access = stack.enter_context(open_row_access(columns, resources, output, allow_driver))
            space = scaled_space(access, settings)
            sample = draw_sample(access, space, settings.slabs)
            notes = tuple(notes_on_unknown_units(columns, settings, space, sample))

        with progress.phase("plan"):
            planned = make_plan(access, space, sample, settings, resources, progress)

        model = None
        if previous:
            with progress.phase("previous"):
                cores = stack.enter_context(open_row_access(previous.cores, resources, output))
                routing = previous.routing(planned.space, planned.plan)
                model = ModelPoints(cores, routing, previous.next_id)

        working_caches = stack.enter_context(Caches.for_rows(access.rows, resources.heap))
        label_caches = Caches.for_rows(access.rows, resources.heap)
        steps = Steps(access, resources, working_caches, progress, model)
        threads = resources.threads(planned.plan.slab_count)
        predictor = previous.predictor if previous else None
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
        blocks=planned.blocks,
        layers=found,
        curve=planned.curve or joined_curve(counts.curve for counts in found[0].by_slab.values()),
        notes=(*table.notes, *columns.notes, *notes),
    )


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
    device: str | None = None,
) -> Prediction:
    """The same steps for a model's core points and new rows."""
    resources, space = Resources(columns.table.rows.sparkSession), model.predictor.space
    with ExitStack() as stack:
        with progress.phase("sample"):
            access = stack.enter_context(
                open_row_access(columns, resources, output, device != "cuda")
            )
            cores = stack.enter_context(open_row_access(model.cores, resources, output))
            sample = draw_sample(access, space).joined(draw_sample(cores, space))

        with progress.phase("plan"):
            planning = Planning(sample, space, access.reader.is_array, resources)
            is_on_driver = access.is_on_driver and cores.is_on_driver
            plan = planning.by_size(model.predictor.regions, suit_cluster=not is_on_driver)
            blocks = planning.blocks(plan, progress, is_on_driver)

        task = PredictTask(
            space,
            Plan(plan.root, overlap=0),
            access.partitioner,
            resources.threads(plan.slab_count),
            model.predictor,
            spread=Spread(blocks, pairs_own=False, pairs_with_model=True),
            device=device,
        )
        working_caches = stack.enter_context(Caches.for_rows(access.rows, resources.heap))
        label_caches = Caches.for_rows(access.rows, resources.heap)
        steps = Steps(access, resources, working_caches, progress, ModelPoints(cores, plan))
        labelling, totals = steps.predict(task)

        with progress.phase("write" if output else "label"), label_caches.released_on_error():
            rows = access.label(labelling, {name: CLUSTER}, label_caches)

    return Prediction(rows, label_caches, access.name, totals)
