"""Finds each point's nearest core point among the pairs that it is given."""

import threading

import numpy as np
from numpy.typing import NDArray

from ..arrays.vectors import Stored, Vectors
from ..index.borders import NOWHERE, Nearest, keep_if_nearer
from ..index.norms import Norm, share_of_limits, true_distance
from ..machine.compiled import as_index, compiled
from .distances import can_meet, distance_bounds, exact_distance
from .products import Pairs


class NearestCores:
    def __init__(self, vectors: Vectors, norm: Norm, limits: NDArray[np.float64]) -> None:
        """The limits are reduced, and by row or one for all. Two link within the smaller."""
        self.found = Nearest.none(len(vectors))
        self._stored, self._norm, self._lock = vectors.stored, norm, threading.Lock()
        self._limits = np.broadcast_to(limits, len(vectors)).copy()

    def consume(self, pairs: Pairs) -> None:
        """The core point comes second."""
        with self._lock:
            _keep_nearest(self._stored, self._norm, self._limits, pairs, self.found)

    def settled(self, ones: NDArray, others: NDArray) -> None:
        return None

    def within_limits(self, pairs: Pairs) -> Pairs:
        """Of pairs that are neighbours by the largest limit."""
        limits = self._limits[pairs].min(axis=1)
        is_within = limits == self._limits.max()
        _check_limits(self._stored, self._norm, limits, pairs, is_within)
        return pairs[is_within]


@compiled
def _keep_nearest(
    stored: Stored, norm: Norm, limits: NDArray, pairs: Pairs, nearest: Nearest
) -> None:
    for pair in range(len(pairs)):
        point, core = as_index(pairs[pair, 0]), as_index(pairs[pair, 1])
        limit = longest = min(limits[point], limits[core])
        if nearest.cores[point] != NOWHERE and not norm.within:
            longest = min(limit, nearest.distances[point])
        if not can_meet(stored, norm, point, core):
            continue
        if distance_bounds(stored, norm, point, core)[0] > true_distance(norm, longest):
            continue
        distance = exact_distance(stored, norm, point, core)
        if distance > limit:
            continue
        if norm.within:
            distance = share_of_limits(
                norm, distance, limit, stored.times[point, 0] - stored.times[core, 0]
            )
        keep_if_nearer(nearest, point, core, distance, stored)


@compiled
def _check_limits(
    stored: Stored, norm: Norm, limits: NDArray, pairs: Pairs, is_within: NDArray
) -> None:
    for pair in range(len(pairs)):
        if not is_within[pair]:
            one, other = as_index(pairs[pair, 0]), as_index(pairs[pair, 1])
            is_within[pair] = exact_distance(stored, norm, one, other) <= limits[pair]
