"""The pipeline: sample, plan, ship, cluster, merge, label."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from local_clustering.kernels import KERNELS
from local_clustering.slab import Kernel
from partitioning.plan import Plan

from ..errors import InputError
from ..geography import check_column_names
from ..names import check_free
from ..progress import Progress
from ..settings import MAX_K, STANDARD, Settings, check_scale_length
from ..space import Space
from .blocks import Packer
from .clustering import SlabReport, SlabWork
from .curve import Curve, choose_probes, measure_curve
from .labels import Homes, Labelling
from .mail import Mail
from .merging import MergeReport, MergeWork
from .messages import Kind
from .numbering import cluster_offsets, renumber
from .planning import SLAB_POINTS, Planning
from .resources import Resources
from .sampling import Sample, draw_sample
from .scaling import standard_deviations
from .scanning import Scan, scanning
from .session import Caches
from .shipping import ship
from .source import Source, prepare
from .table import Table

DRAWN_PROBES = 2_000


@dataclass(frozen=True)
class Outcome:
    settings: Settings
    space: Space
    sample: Sample
    plan: Plan
    slabs: list[SlabReport]
    sizes: NDArray[np.int64]  # rows of each cluster
    curve: Curve | None
    source: Source
    labelling: Labelling
    caches: Caches

    def labelled_source(self, rows: DataFrame, decimal_mark: str | None = None) -> Source:
        """Find the coordinates and groups again in the labelled rows."""
        settings, dimensions = self.settings, self.source.layout.dimensions
        table = Table(rows, decimal_mark=decimal_mark)
        return prepare(table, settings.columns, settings.group_by, dimensions=dimensions)

    @property
    def users_eps(self) -> list[float]:
        """Each slab's Eps, in the user's unit."""
        if not isinstance(self.settings.eps, str):
            return [self.settings.eps] * self.plan.slab_count
        return [float(f"{eps:.6g}") for eps in self.space.users_distance(self.plan.eps)]


def cluster(
    table: Table,
    settings: Settings,
    progress: Progress,
    with_curve: bool = False,
) -> Outcome:
    check_free(settings.label_columns, table.columns)
    kernel, resources, caches = (
        KERNELS[settings.kernel],
        Resources(table.rows.sparkSession),
        Caches(),
    )
    source = prepare(table, settings.columns, settings.group_by, settings.weight)
    _check_kernel(kernel, settings, source.layout.dimensions)
    with scanning(source) as scan:
        with progress.phase("sample"):
            if not settings.slabs:
                scan = scan.on_driver(source.layout.dimensions) or scan
            packer = make_packer(source, scan, settings)
            sample = draw_sample(scan, packer, settings.slabs)
        with progress.phase("plan"):
            needs_curve = isinstance(settings.eps, str) and len(sample.points)
            curve = measure_curve(scan, packer, sample) if needs_curve else None
            planning = Planning(sample, packer, resources, kernel.overlap, settings.max_attempts)
            plan = planning.for_clustering(settings, curve, kernel.is_exact)
        if warning := planning.warning_of_long_run(plan):
            progress.say(warning)
        with progress.phase("cluster"):
            homes = Homes.for_rows(
                sample.rows, resources.cores, source.layout.by_position, source.pieces
            )
            work = SlabWork(
                packer,
                plan,
                kernel,
                homes,
                threads=resources.executor_cores if plan.slab_count == 1 else 1,
                probes=_probes_to_draw(sample, settings) if with_curve and not curve else None,
            )
            shipped = ship(scan, packer, plan, homes).delivered(
                plan.slab_count, Kind.POINTS, Kind.LABELS
            )
            clustered = shipped.through(work).kept(caches)
            slabs = sorted(clustered.reports(), key=lambda report: report.slab)
    with progress.phase("merge"):
        labels, merges = _merge(clustered, slabs, homes, resources, caches)
        renumbering, sizes = renumber(slabs, merges, packer.space.group_axes)
    labelling = Labelling(labels, homes, renumbering, sample.rows)
    curve = curve or _joined_curve(slabs)
    return Outcome(
        settings, packer.space, sample, plan, slabs, sizes, curve, source, labelling, caches
    )


def make_packer(source: Source, scan: Scan, settings: Settings) -> Packer:
    # Columns that were given by position show their names only now.
    check_column_names(
        source.coordinate_names, settings.metric if settings.metric_was_given else None
    )
    space = Space(settings.metric, source.coordinate_names, group_axes=source.layout.group_axes)
    packer = Packer(source.layout, space, settings.min_pts)
    scale = standard_deviations(scan, packer) if settings.scale == STANDARD else settings.scale
    if isinstance(scale, tuple):
        check_scale_length(scale, len(space.names))
        return replace(packer, space=replace(space, scale=scale))
    return packer


def _check_kernel(kernel: Kernel, settings: Settings, dimensions: int) -> None:
    if kernel.max_dimensions and dimensions > kernel.max_dimensions:
        raise InputError(
            f"The {settings.kernel} kernel takes up to {kernel.max_dimensions} dimensions, and the "
            f"data has {dimensions}. Use the exact kernel."
        )


def _merge(
    clustered: Mail,
    slabs: list[SlabReport],
    homes: Homes,
    resources: Resources,
    caches: Caches,
) -> tuple[Mail, list[MergeReport]]:
    """All the labels, and what the shared points have shown."""
    shared = sum(report.shared for report in slabs)
    if not shared:
        return clustered, []
    tasks = min(len(slabs), max(resources.cores, shared // SLAB_POINTS))
    work = MergeWork(cluster_offsets(slabs), homes)
    merged = clustered.delivered(tasks, Kind.SHARED).through(work).kept(caches)
    return clustered.joined(merged), merged.reports()


def _probes_to_draw(sample: Sample, settings: Settings) -> NDArray[np.float64] | None:
    return (
        choose_probes(sample, settings.min_pts, DRAWN_PROBES) if settings.min_pts <= MAX_K else None
    )


def _joined_curve(slabs: list[SlabReport]) -> Curve | None:
    curves = [report.curve for report in slabs if report.curve]
    if not curves:
        return None
    probes = np.concatenate([curve.probes for curve in curves])
    return Curve(probes, np.concatenate([curve.distances for curve in curves]))
