"""The driver's half of the merge. It sees local clusters and their links, never the points."""

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..merge.numbering import number_clusters
from .clustering import SlabReport
from .labels import MAX_CLUSTERS, NO_RENUMBERING, Homes, Renumbering
from .mail import Mail
from .merging import MergeReport, MergeWork
from .messages import Kind
from .resources import Resources
from .session import Caches

SHARED_POINTS_PER_TASK = 2_000_000


def match_shared_points(
    clustered: Mail, slabs: list[SlabReport], homes: Homes, resources: Resources, caches: Caches
) -> tuple[Mail, list[MergeReport]]:
    """Has the executors do it. Returns all the labels, and the links that were found."""
    shared = sum(report.shared for report in slabs)
    if not shared:
        return clustered, []
    tasks = min(len(slabs), max(resources.cores, shared // SHARED_POINTS_PER_TASK))
    work = MergeWork(cluster_offsets(slabs), homes)
    merged = clustered.delivered(tasks, Kind.SHARED).through(work).kept(caches)
    return clustered.joined(merged), merged.reports()


def cluster_offsets(slabs: list[SlabReport]) -> NDArray[np.int64]:
    """By slab: how many local clusters the earlier slabs have. The reports must be in order."""
    counts = np.zeros(slabs[-1].slab + 1, np.int64)
    counts[[report.slab for report in slabs]] = [len(report.smallest) for report in slabs]
    if counts.sum() > MAX_CLUSTERS:
        raise InputError(f"There are more than {MAX_CLUSTERS:,} clusters. Raise MinPts.")
    return np.cumsum(counts) - counts


def renumber(
    slabs: list[SlabReport], merges: list[MergeReport], group_axes: int
) -> tuple[Renumbering, NDArray[np.int64]]:
    """The final number of each local cluster, and the size of each final cluster."""
    if not slabs:
        return NO_RENUMBERING, np.empty(0, np.int64)
    sizes = np.concatenate([report.sizes for report in slabs])
    for report in merges:
        sizes[report.clusters] += report.sizes
    links = np.concatenate([np.empty((0, 2), np.int64), *(report.links for report in merges)])
    numbering = number_clusters(
        np.concatenate([report.smallest for report in slabs]), links, group_axes
    )
    renumbering = Renumbering(cluster_offsets(slabs), numbering.numbers)
    return renumbering, np.bincount(numbering.clusters, sizes).astype(np.int64)
