"""The pipeline: sample, plan, ship, cluster, merge, label."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from local_clustering.kernels import KERNELS
from merge.numbering import number_clusters
from partitioning.plan import Plan

from ..errors import InputError
from ..names import check_free
from ..progress import Progress
from ..settings import MAX_K, STANDARD, Settings, check_scale_length
from ..space import Space
from .blocks import Packer
from .clustering import SlabReport, SlabWork
from .curve import Curve, choose_probes, measure_curve
from .labels import MAX_CLUSTERS, Labelled, Renumbering, attach, label_partitions
from .merging import MergeWork
from .messages import Kind, collect_reports, deliver, from_messages, of_kind
from .planning import SLAB_POINTS, Planning
from .resources import Resources
from .sampling import Sample, draw_sample
from .scaling import standard_deviations
from .session import Caches, kept_if_costly, unmeasured_batches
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
    labelled: Labelled
    caches: Caches


def cluster(table: Table, settings: Settings, progress: Progress, with_curve: bool = False) -> Outcome:
    check_free(settings.label_columns, table.columns)
    kernel, resources, caches = KERNELS[settings.kernel], Resources(table.rows.sparkSession), Caches()
    source = prepare(table, settings.columns, settings.group_by, settings.weight)
    with reading(source) as points:
        with progress.phase("sample"):
            packer = make_packer(source, points, settings)
            sample = draw_sample(points, packer, settings.slabs)
        with progress.phase("plan"):
            needs_curve = isinstance(settings.eps, str) and len(sample.points)
            curve = measure_curve(points, packer, sample) if needs_curve else None
            planning = Planning(sample, packer, resources, kernel.overlap, settings.max_attempts)
            plan = planning.for_clustering(settings, curve, kernel.is_exact)
        with progress.phase("cluster"):
            work = SlabWork(
                packer,
                plan,
                kernel,
                label_partitions(sample.rows, resources),
                threads=resources.executor_cores if plan.slab_count == 1 else 1,
                probes=_probes_to_draw(sample, settings) if with_curve and not curve else None,
            )
            shipped = deliver(ship(points, packer, plan), plan.slab_count)
            clustered = caches.keep(from_messages(shipped, work))
            slabs = sorted(collect_reports(clustered), key=lambda report: report.slab)
    with progress.phase("merge"):
        labels, renumbering, sizes = _merge(clustered, slabs, work, resources, caches)
        labelled = attach(source, labels, renumbering, sample.rows, resources)
    curve = curve or _joined_curve(slabs)
    return Outcome(settings, packer.space, sample, plan, slabs, sizes, curve, labelled, caches)


@contextlib.contextmanager
def reading(source: Source) -> Iterator[DataFrame]:
    """The source's points, set up to be read several times."""
    with contextlib.ExitStack() as stack:
        if not source.layout.is_array:
            stack.enter_context(unmeasured_batches(source.rows.sparkSession))
        yield stack.enter_context(kept_if_costly(source.points))


def make_packer(source: Source, points: DataFrame, settings: Settings) -> Packer:
    space = Space(settings.metric, source.coordinate_names, group_axes=len(source.layout.groups))
    packer = Packer(source.layout, space, settings.min_pts)
    scale = standard_deviations(points, packer) if settings.scale == STANDARD else settings.scale
    if isinstance(scale, tuple):
        check_scale_length(scale, len(space.names))
        return replace(packer, space=replace(space, scale=scale))
    return packer


def _merge(
    clustered: DataFrame, slabs: list[SlabReport], work: SlabWork, resources: Resources, caches: Caches
) -> tuple[DataFrame, Renumbering, NDArray[np.int64]]:
    """All the labels, how to renumber them, and the size of each final cluster."""
    counts = np.zeros(work.plan.slab_count, np.int64)
    counts[[report.slab for report in slabs]] = [len(report.smallest) for report in slabs]
    if counts.sum() > MAX_CLUSTERS:
        raise InputError(f"There are more than {MAX_CLUSTERS:,} clusters. Raise MinPts.")
    offsets = np.cumsum(counts) - counts
    sizes = np.concatenate([np.empty(0, np.int64), *(report.sizes for report in slabs)])
    labels, links = clustered, [np.empty((0, 2), np.int64)]
    if shared := sum(report.shared for report in slabs):
        tasks = min(len(slabs), max(resources.cores, shared // SLAB_POINTS))
        sightings = deliver(of_kind(clustered, Kind.SHARED), tasks)
        merged = caches.keep(from_messages(sightings, MergeWork(offsets, work.label_partitions)))
        for report in collect_reports(merged):
            links.append(report.links)
            sizes[report.clusters] += report.sizes
        labels = clustered.union(merged)
    smallest = np.concatenate([report.smallest for report in slabs] or [np.empty((0, 0))])
    numbering = number_clusters(smallest, np.concatenate(links), work.packer.space.group_axes)
    final_sizes = np.bincount(numbering.clusters, sizes).astype(np.int64)
    return labels, Renumbering(offsets, numbering.numbers), final_sizes


def _probes_to_draw(sample: Sample, settings: Settings) -> NDArray[np.float64] | None:
    return choose_probes(sample, settings.min_pts, DRAWN_PROBES) if settings.min_pts <= MAX_K else None


def _joined_curve(slabs: list[SlabReport]) -> Curve | None:
    curves = [report.curve for report in slabs if report.curve]
    if not curves:
        return None
    probes = np.concatenate([curve.probes for curve in curves])
    return Curve(probes, np.concatenate([curve.distances for curve in curves]))
