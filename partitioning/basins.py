"""Groups probes by the density peak that they climb to.

A cluster's thin edge and the noise around it are sparse too, but they are no reason for another
Eps. Giving each probe the density of its whole basin leaves only the contrast between clusters.
"""

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 12
# A peak stands alone if the k-distance grows by this factor before it meets a higher one.
PROMINENCE = 1.7
TYPICAL = 0.25


def basin_levels(
    probes: NDArray[np.float64], k_distances: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each probe, the logarithm of the typical k-distance in its basin."""
    from scipy.spatial import KDTree

    _, neighbours = KDTree(probes).query(probes, range(1, min(NEIGHBOURS, len(probes)) + 1))
    heights = np.log(k_distances)[neighbours].mean(axis=1)
    peaks = _peaks(heights, neighbours)
    levels = np.empty(len(probes))
    for peak in np.unique(peaks):
        levels[peaks == peak] = np.quantile(heights[peaks == peak], TYPICAL)
    return levels


def _peaks(heights: NDArray[np.float64], neighbours: NDArray[np.intp]) -> NDArray[np.intp]:
    """Takes the probes densest first. Each joins a denser neighbour, and merges the faint peaks."""
    order = np.argsort(heights, kind="stable")
    ranks = np.argsort(order)
    leaders, by_rank = list(range(len(order))), heights[order].tolist()

    def peak_of(probe: int) -> int:
        while leaders[probe] != probe:
            leaders[probe] = leaders[leaders[probe]]
            probe = leaders[probe]
        return probe

    for probe, around in enumerate(ranks[neighbours[order]].tolist()):
        peaks = [peak_of(other) for other in around if other < probe]
        for peak in peaks:
            if by_rank[probe] - by_rank[peak] < np.log(PROMINENCE):
                leaders[peak] = min(peaks)
        leaders[probe] = peaks[0] if peaks else probe
    return np.array([peak_of(rank) for rank in ranks])
