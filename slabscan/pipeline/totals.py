"""Counts and checksums of labelled rows, which add up across tasks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.machine.compiled import compiled
from ..points.fingerprints import CHECKSUM_MASK
from ..rows.labels import Codes


class Totals(NamedTuple):
    usable: int = 0
    missing: int = 0
    clustered: int = 0
    core: int = 0
    # Sums of fingerprints. They prove that a later read of the rows has lost or gained none.
    clustered_checksum: int = 0
    core_checksum: int = 0

    @classmethod
    def of(cls, fingerprints: NDArray[np.int64], codes: Codes, rows: NDArray[np.float64]) -> Totals:
        """`rows` says how many rows each point stands for."""
        usable, clustered, core, clustered_checksum, core_checksum = _add_up(
            fingerprints, codes, rows
        )
        return cls(usable, 0, clustered, core, clustered_checksum, core_checksum)

    @classmethod
    def sum(cls, parts: Iterable[Totals]) -> Totals:
        return cls(*map(sum, zip(cls(), *parts, strict=True)))

    def without(self, by_cluster: NDArray[np.int64]) -> Totals:
        """As if these clusters, which come from `totals_by_cluster`, were noise."""
        return self.sum([self, Totals(0, 0, *(-by_cluster.sum(axis=0)).tolist())])

    @property
    def rows(self) -> int:
        return self.usable + self.missing

    @property
    def noise(self) -> int:
        return self.usable - self.clustered


def totals_by_cluster(
    fingerprints: NDArray[np.int64], codes: Codes, rows: NDArray[np.float64], clusters: int
) -> NDArray[np.int64]:
    """For each cluster, what it adds to `clustered`, `core` and their two checksums."""
    totals = np.zeros((clusters + 1, 4), np.int64)
    _add_up_by_cluster(fingerprints, codes, rows, totals)
    return totals[1:]


@compiled
def _add_up_by_cluster(
    fingerprints: NDArray, codes: NDArray, rows: NDArray, totals: NDArray
) -> None:
    """Noise comes first."""
    for point in range(len(codes)):
        place = np.uintp((codes[point] >> 1) + 1)
        count = int(rows[point])
        is_core = codes[point] & 1
        checksum = (fingerprints[point] & CHECKSUM_MASK) * count
        totals[place, 0] += count
        totals[place, 1] += count * is_core
        totals[place, 2] += checksum
        totals[place, 3] += checksum * is_core


@compiled
def _add_up(fingerprints: NDArray, codes: NDArray, rows: NDArray) -> tuple[int, int, int, int, int]:
    usable = clustered = core = clustered_checksum = core_checksum = 0
    for point in range(len(codes)):
        count, is_clustered, is_core = int(rows[point]), codes[point] >= 0, codes[point] & 1
        checksum = (fingerprints[point] & CHECKSUM_MASK) * count
        usable += count
        clustered += count * is_clustered
        core += count * is_core
        clustered_checksum += checksum * is_clustered
        core_checksum += checksum * is_core
    return usable, clustered, core, clustered_checksum, core_checksum


@compiled
def slab_checksums(
    fingerprints: NDArray, keys: NDArray, codes: NDArray, rows: NDArray, roles: NDArray
) -> tuple[int, int]:
    """One of all the points with their labels, and one as `SlabReport.overlap_checksum`.

    They are sums that wrap around, so they depend neither on the order of the points nor on which
    duplicates happened to travel together.
    """
    labelled = overlap = 0
    for point in range(len(codes)):
        counted = fingerprints[point] * int(rows[point])
        labelled += counted * (keys[point] << 32 ^ codes[point] << 1 | 1)
        overlap += counted * roles[point]
    return labelled, overlap
