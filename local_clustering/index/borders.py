"""Which core point a border point joins: the nearest, and on a tie the lexicographically smallest.

The tree, the pair search, prediction and the merge each find their own candidates, and all of them
leave the choice to `keep_if_nearer`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.order import precedes
from ..machine.compiled import as_index, compiled, inlined

NOWHERE = -1


class Nearest(NamedTuple):
    """For each point, the best core point among the candidates so far."""

    cores: NDArray[np.int32]  # NOWHERE if there was no candidate
    # Reduced, or with a time axis the `share_of_limits`. Set only where there is a core point.
    distances: NDArray[np.float64]

    @classmethod
    def none(cls, count: int) -> Nearest:
        return cls(np.full(count, NOWHERE, np.int32), np.empty(count))


@inlined
def keep_if_nearer(
    nearest: Nearest, point: int, core: int, distance: float, core_columns: Any
) -> None:
    best = as_index(nearest.cores[point])
    if (
        best == NOWHERE
        or distance < nearest.distances[point]
        or (distance == nearest.distances[point] and precedes(core_columns, core, best))
    ):
        nearest.cores[point], nearest.distances[point] = core, distance


@compiled
def _keep_nearest(
    nearest: Nearest, pairs: NDArray[np.intp], distances: NDArray, core_points: NDArray
) -> None:
    """Each column of `pairs` is a point and a candidate, which is a row of `core_points`."""
    for index in range(len(distances)):
        keep_if_nearer(nearest, pairs[0, index], pairs[1, index], distances[index], core_points.T)


def best_candidates(
    points: NDArray[np.integer], distances: NDArray[np.float64], cores: NDArray[np.float64]
) -> NDArray[np.int32]:
    """The indices of the chosen candidates: one for each distinct point, in order of point.

    Candidate i is a core point at `cores[i]`, which lies `distances[i]` from point `points[i]`.
    """
    if not len(points) == len(distances) == len(cores):
        raise ValueError("Each candidate needs a point, a distance and a core point.")
    distinct, places = np.unique(points, return_inverse=True)
    nearest = Nearest.none(len(distinct))
    _keep_nearest(
        nearest,
        np.array([places, np.arange(len(points))]),
        np.ascontiguousarray(distances),
        np.ascontiguousarray(cores),
    )
    return nearest.cores
