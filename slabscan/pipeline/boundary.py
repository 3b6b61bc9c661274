"""What the slabs tell each other about the points near the cuts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..points.batch import PointBatch
from ..rows.labels import Codes


class SharedPoints(NamedTuple):
    """The points that a slab owns and other slabs see too, with the owner's labels."""

    batch: PointBatch
    codes: Codes


class BoundaryContacts(NamedTuple):
    """How some shared points, named by their coordinates, lie to one slab's local clusters."""

    # Pairs of a point and a cluster that has a core point within Eps of it.
    points: NDArray[np.float64]
    clusters: NDArray[np.int32]
    # The points that this slab takes for border points, each with its nearest core point here.
    borders: NDArray[np.float64]
    border_clusters: NDArray[np.int32]
    border_distances: NDArray[np.float64]
    border_cores: NDArray[np.float64]


class BoundaryReport(NamedTuple):
    partition: int  # the slab that owns the points
    slab: int  # the one that reports
    layer: int
    contacts: BoundaryContacts
    shared: SharedPoints | None  # only in the owner's own report
