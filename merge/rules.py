"""What becomes of a point that several slabs see.

Its owner sees all its neighbours, and so knows whether it is core. If it is, every local cluster
that it touches becomes one. If not, it joins the nearest core point that any slab offers and merges
nothing; with no offer it is noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NOISE = -1


class Touches(NamedTuple):
    """Points that are core in a local cluster, or within Eps of one of its core points."""

    points: NDArray[np.integer]
    clusters: NDArray[np.integer]


class Offers(NamedTuple):
    """For points that a slab does not find core, the nearest core point there."""

    points: NDArray[np.integer]
    clusters: NDArray[np.integer]
    distances: NDArray[np.float64]
    cores: NDArray[np.float64]  # coordinates, to break ties


def find_links(own_clusters: NDArray, is_core: NDArray[np.bool_], touches: Touches) -> NDArray:
    """Distinct pairs of local clusters that are one. The first two arrays are the owners' view."""
    through_core = is_core[touches.points]
    ours = own_clusters[touches.points[through_core]].astype(np.int64)
    packed = np.unique(ours << 32 | touches.clusters[through_core])
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF])


def settle(own_clusters: NDArray, is_core: NDArray[np.bool_], offers: Offers) -> NDArray:
    """Each point's local cluster, or NOISE."""
    best_first = np.lexsort([*offers.cores.T[::-1], offers.distances, offers.points])
    points, firsts = np.unique(offers.points[best_first], return_index=True)
    clusters = np.full(len(is_core), NOISE, np.int64)
    clusters[points] = offers.clusters[best_first[firsts]]
    return np.where(is_core, own_clusters, clusters)
