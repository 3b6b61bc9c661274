"""Groups the sampled points (probes) into basins, one around each peak of density.

A cluster's thin edge and the noise around it are sparse too, but they are no reason for another
Eps. Giving each probe the density of its whole basin leaves only the contrast between clusters.
"""

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 12
# A peak keeps its own basin if the k-distance grows by this factor on the way to a denser peak.
PROMINENCE = 1.7
# The quantile of its k-distances that stands for a basin.
TYPICAL = 0.25
LEAST_CLUSTER_SHARE = 0.01


def basin_levels(
    probes: NDArray[np.float64], k_distances: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each probe, the logarithm of the typical k-distance in its basin."""
    from scipy.spatial import KDTree

    _, neighbours = KDTree(probes).query(probes, range(1, min(NEIGHBOURS, len(probes)) + 1))
    log_distances = np.log(k_distances)[neighbours].mean(axis=1)
    peaks = _peaks(log_distances, neighbours)
    levels = np.empty(len(probes))
    for peak in np.unique(peaks):
        levels[peaks == peak] = np.quantile(log_distances[peaks == peak], TYPICAL)
    return levels


def _peaks(log_distances: NDArray[np.float64], neighbours: NDArray[np.intp]) -> NDArray[np.intp]:
    """Densest first, each probe joins a denser neighbour's basin and merges peaks that are low."""
    order = np.argsort(log_distances, kind="stable")
    ranks = np.argsort(order)
    parents, by_rank = list(range(len(order))), log_distances[order].tolist()

    def peak_of(probe: int) -> int:
        while parents[probe] != probe:
            parents[probe] = parents[parents[probe]]
            probe = parents[probe]
        return probe

    for probe, around in enumerate(ranks[neighbours[order]].tolist()):
        peaks = [peak_of(other) for other in around if other < probe]
        for peak in peaks:
            if by_rank[probe] - by_rank[peak] < np.log(PROMINENCE):
                parents[peak] = min(peaks)
        parents[probe] = peaks[0] if peaks else probe
    return np.array([peak_of(rank) for rank in ranks])


def joins_clusters(
    probes: NDArray[np.float64], k_distances: NDArray[np.float64], eps: float, wider: float
) -> bool:
    """Whether the wider Eps seems to join two clusters that are apart at the other."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    gaps, neighbours = KDTree(probes).query(probes, range(1, min(NEIGHBOURS, len(probes)) + 1))
    # The data is denser than the probes, by as much as its k-distances are shorter.
    gaps *= (k_distances / np.maximum(gaps[:, -1], k_distances))[:, None]
    lengths = np.maximum(gaps, np.maximum(k_distances[:, None], k_distances[neighbours]))

    def clusters_at(limit: float) -> NDArray[np.integer]:
        ones, ranks = np.nonzero(lengths <= limit)
        links = coo_matrix(
            (np.ones(len(ones)), (ones, neighbours[ones, ranks])), (len(probes),) * 2
        )
        return connected_components(links, directed=False)[1]

    _, members, sizes = np.unique(clusters_at(eps), return_index=True, return_counts=True)
    large = members[sizes >= max(NEIGHBOURS, LEAST_CLUSTER_SHARE * len(probes))]
    return len(set(clusters_at(wider)[large])) < len(large)
