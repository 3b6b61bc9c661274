"""The driver's half of the merge. It sees local clusters and their links, never the points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..local_clustering.machine.compiled import compiled
from ..merge.ids import CarriedIds, Overlaps, carry_ids
from ..merge.numbering import number_clusters, restart_by_group
from ..rows.labels import MAX_CLUSTERS, NOISE, Codes, Labels
from .cluster import ClusterDetails, ClusterTask
from .merge import MergeReport
from .slab_task import SlabCounts, SlabReport
from .totals import Totals


class Clusters(NamedTuple):
    """The arrays are by cluster, in order of group and then of smallest core point."""

    by_slab: dict[int, SlabCounts]  # for the slabs that got any points
    totals: Totals
    sizes: NDArray[np.int64]  # in rows
    smallest: NDArray[np.float64]  # embedded; perhaps only the group and the KEPT_AXES
    ids: NDArray[np.integer]  # as in the rows
    carried: CarriedIds | None  # how those follow from an earlier run's
    # Only with HDBSCAN, and in the user's unit.
    births: NDArray[np.float64] | None = None
    longest_links: NDArray[np.float64] | None = None

    @property
    def next_id(self) -> int:
        return self.carried.next_id if self.carried else int(self.ids.max(initial=-1)) + 1


class Renumbering(NamedTuple):
    """Both are by layer."""

    offsets: NDArray[np.int64]  # as `cluster_offsets` gives them
    numbers: list[NDArray[np.int32]]  # by local cluster; -1 for one that is dropped

    def final_codes(self, labels: Labels) -> Codes:
        final = np.empty_like(labels.codes)
        for layer, (offsets, numbers) in enumerate(zip(*self, strict=True)):
            first = 0 if labels.slab is None else offsets[labels.slab]
            _renumber(labels.codes, layer, numbers[first:], final)
        return final


@compiled
def _renumber(codes: Codes, layer: int, numbers: NDArray, final: Codes) -> None:
    for point in range(len(codes)):
        code = codes[point, layer]
        number = -1 if code == NOISE else numbers[np.uintp(code >> 1)]
        final[point, layer] = NOISE if number < 0 else number << 1 | code & 1


def cluster_offsets(slabs: list[SlabReport], slab_count: int) -> NDArray[np.int64]:
    """By slab, how many local clusters the earlier slabs have; and then the total."""
    counts = np.zeros(slab_count + 1, np.int64)
    for report in slabs:
        counts[report.slab + 1] = len(report.details.smallest) if report.details else 0
    if counts.sum() > MAX_CLUSTERS:
        raise InputError(f"There are more than {MAX_CLUSTERS:,} clusters. Raise MinPts.")
    return np.cumsum(counts)


def renumber(
    slabs: list[SlabReport],
    merges: list[MergeReport],
    offsets: NDArray[np.int64],
    task: ClusterTask,
    next_id: int,
) -> tuple[NDArray[np.int32], Clusters]:
    """Join one layer's local clusters, drop the small ones, and give the others their ids."""
    by_slab = {report.slab: report.details for report in slabs if report.details}
    totals = Totals.sum([each.totals for each in slabs] + [each.totals for each in merges])
    no_points = np.empty((0, len(task.space.axis_names)))
    smallest = np.concatenate([each.smallest for each in by_slab.values()] or [no_points])
    links = np.concatenate([np.empty((0, 2), np.int64), *(report.links for report in merges)])
    numbers, firsts = number_clusters(smallest, links)

    by_cluster = _totals_by_cluster(by_slab, merges, numbers, len(firsts))
    is_kept = by_cluster[:, 0] >= task.min_cluster_size
    numbers = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[numbers]
    smallest = smallest[firsts[is_kept]]

    overlaps = _overlaps(by_slab, offsets, numbers) if task.previous else None
    ids, carried = give_ids(smallest[:, : task.space.group_axes], overlaps, next_id)
    totals, sizes = totals.without(by_cluster[~is_kept]), by_cluster[is_kept, 0]
    counts = {slab: details.counts for slab, details in by_slab.items()}
    found = Clusters(counts, totals, sizes, smallest, ids, carried)
    return np.append(ids, -1).astype(np.int32)[numbers], found


def give_ids(
    groups: NDArray[np.float64], overlaps: Overlaps | None, next_id: int
) -> tuple[NDArray[np.integer], CarriedIds | None]:
    """From 0 in each group, unless the clusters have `overlaps` with an earlier run's."""
    if overlaps is None:
        return restart_by_group(groups), None
    carried = carry_ids(groups, overlaps, next_id)
    if carried.next_id > MAX_CLUSTERS:
        raise InputError(f"The ids have passed {MAX_CLUSTERS:,}. Start anew, without --previous.")
    return carried.ids, carried


def _totals_by_cluster(
    by_slab: dict[int, ClusterDetails], merges: list[MergeReport], numbers: NDArray, count: int
) -> NDArray[np.int64]:
    local = np.concatenate([each.totals for each in by_slab.values()] or [np.empty((0, 1), int)])
    for report in merges:
        local[report.clusters] += report.by_cluster[:, : local.shape[1]]
    totals = np.zeros((local.shape[1], count), np.int64)
    for total, theirs in zip(totals, local.T, strict=True):
        np.add.at(total, numbers, theirs)
    return totals.T


def _overlaps(by_slab: dict[int, ClusterDetails], offsets: NDArray, numbers: NDArray) -> Overlaps:
    """Of the clusters that are kept."""
    parts = [np.empty((3, 0), np.int64)]
    for slab, details in by_slab.items():
        assert details.overlaps
        local, old_ids, rows = details.overlaps
        parts.append(np.array([numbers[offsets[slab] + local], old_ids, rows]))
    overlaps = np.hstack(parts)
    return Overlaps(*overlaps[:, overlaps[0] >= 0])
