"""What becomes of a point that several slabs see.

Its owner sees all its neighbours, and so knows whether it is core. If it is, every local cluster
that it touches becomes one. If not, it joins the cluster of the nearest core point that any slab
found, and merges nothing. If no slab found one, it is noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NOISE = -1


class Contacts(NamedTuple):
    """Pairs of a point and a local cluster that has a core point within Eps of it."""

    points: NDArray[np.integer]
    clusters: NDArray[np.integer]


def find_links(own_clusters: NDArray, is_core: NDArray[np.bool_], contacts: Contacts) -> NDArray:
    """Distinct pairs of local clusters to merge. The first two arrays are the owner's, by point."""
    through_core = is_core[contacts.points]
    ours = own_clusters[contacts.points[through_core]].astype(np.int64)
    packed = np.unique(ours << 32 | contacts.clusters[through_core])
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF])


def assign_clusters(
    own_clusters: NDArray, is_core: NDArray[np.bool_], nearest: Contacts
) -> NDArray[np.int64]:
    """Each point's local cluster, or NOISE.

    `nearest` names a point at most once, with the cluster of its nearest core point in any slab.
    The caller chooses that core point, so that it can use the same rule as inside a slab.
    """
    clusters = np.full(len(is_core), NOISE, np.int64)
    clusters[nearest.points] = nearest.clusters
    return np.where(is_core, own_clusters, clusters)
