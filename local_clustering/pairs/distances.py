"""Measures the pairs that the matrix products propose, in float64."""

import numpy as np
from numpy.typing import NDArray

from ..index.norms import EUCLIDEAN, accumulate_scalar
from ..machine.compiled import compiled, inlined
from .products import Pairs


def within_limits(
    points: NDArray[np.float64], pairs: Pairs, limits: NDArray[np.float64]
) -> tuple[Pairs, NDArray[np.float64]]:
    """The pairs that lie within the limits of both their points, and their reduced distances."""
    pairs, distances = np.array(pairs, order="C"), np.empty(pairs.shape[1])
    count = _move_to_front(points, pairs, limits, distances)
    return np.ascontiguousarray(pairs[:, :count]), distances[:count]


@compiled
def _move_to_front(points: NDArray, pairs: Pairs, limits: NDArray, distances: NDArray) -> int:
    count = 0
    for index in range(pairs.shape[1]):
        one, other = pairs[0, index], pairs[1, index]
        limit = min(limits[one], limits[other])
        distance = distance_up_to(points, one, other, limit)
        if distance <= limit:
            pairs[0, count], pairs[1, count], distances[count] = one, other, distance
            count += 1
    return count


@inlined
def distance_up_to(points: NDArray, one: int, other: int, limit: float) -> float:
    """The reduced Euclidean distance between two rows, or any value above the limit if it is."""
    reduced = 0.0
    for axis in range(points.shape[1]):
        reduced = accumulate_scalar(EUCLIDEAN, reduced, points[one, axis] - points[other, axis])
        if reduced > limit:
            break
    return reduced
