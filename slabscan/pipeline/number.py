"""The driver's half of the merge. It sees local clusters and their links, never the points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..merge.numbering import number_clusters
from ..rows.labels import MAX_CLUSTERS, NOISE, Codes, Labels, clusters_of, encode, is_core_of
from .merge import MergeReport
from .slab_task import SlabReport


class Renumbering(NamedTuple):
    offsets: NDArray[np.int64]  # as `cluster_offsets` gives them
    numbers: NDArray[np.int32]  # by local cluster

    def final_codes(self, labels: Labels) -> Codes:
        numbers, codes = self.numbers, labels.codes
        if labels.slab is not None:
            numbers = numbers[self.offsets[labels.slab] : self.offsets[labels.slab + 1]]
        if (codes == NOISE).all():
            return codes
        # Noise is cluster -1, so it reads the last number, which `where` then discards.
        renumbered = encode(numbers.take(clusters_of(codes)), is_core_of(codes))
        return np.where(codes == NOISE, codes, renumbered)


def cluster_offsets(slabs: list[SlabReport], slab_count: int) -> NDArray[np.int64]:
    """By slab, how many local clusters the earlier slabs have; and then the total."""
    counts = np.zeros(slab_count + 1, np.int64)
    for report in slabs:
        counts[report.slab + 1] = len(report.details.smallest) if report.details else 0
    if counts.sum() > MAX_CLUSTERS:
        raise InputError(f"There are more than {MAX_CLUSTERS:,} clusters. Raise MinPts.")
    return np.cumsum(counts)


def renumber(
    slabs: list[SlabReport], merges: list[MergeReport], offsets: NDArray[np.int64], group_axes: int
) -> tuple[Renumbering, NDArray[np.int64]]:
    """The final number of each local cluster, and the size of each final cluster."""
    found = [report.details for report in slabs if report.details]
    if not found:
        return Renumbering(offsets, np.empty(0, np.int32)), np.empty(0, np.int64)
    sizes = np.concatenate([details.sizes for details in found])
    for report in merges:
        sizes[report.clusters] += report.sizes
    links = np.concatenate([np.empty((0, 2), np.int64), *(report.links for report in merges)])
    smallest = np.concatenate([details.smallest for details in found])
    numbering = number_clusters(smallest, links, group_axes)
    final_sizes = np.bincount(numbering.clusters, sizes).astype(np.int64)
    return Renumbering(offsets, numbering.numbers), final_sizes
