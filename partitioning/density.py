"""Cuts where the density changes, so that each side can have an Eps of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .basins import basin_levels
from .plan import Indices, Leaf, Node, Split

# Regions differ if their typical k-distances do by this factor.
CONTRAST = 2.0
MOST_DEPTH = 4
MOST_AXES = 8
CANDIDATES = 128


@dataclass(frozen=True)
class DensityMap:
    probes: NDArray[np.float64]
    k_distances: NDArray[np.float64]
    axes: Sequence[int]  # those that may be cut
    least_probes: int  # in a region
    choose_eps: Callable[[NDArray[np.float64]], float]  # from a region's k-distances

    def regions(self) -> Node:
        return self._divide(np.arange(len(self.probes)), MOST_DEPTH)

    def _divide(self, members: Indices, depth: int) -> Node:
        """Keep a cut only if it separates two densities, or if a further cut inside it does."""
        whole = Leaf(self.choose_eps(self.k_distances[members]))
        if not depth or np.exp(np.ptp(self._levels[members])) < CONTRAST:
            return whole
        _, axis, cuts = max(
            self._best_interval(members, axis) for axis in self._widest_axes(members)
        )
        if not cuts:
            return whole
        sides = np.searchsorted(cuts, self.probes[members, axis], "right")
        parts = [members[sides == side] for side in range(len(cuts) + 1)]
        nodes = tuple(self._divide(part, depth - 1) for part in parts)
        contrast = np.exp(np.ptp([self._levels[part].mean() for part in parts]))
        if contrast < CONTRAST and not any(isinstance(node, Split) for node in nodes):
            return whole
        return Split(axis, cuts, nodes)

    @cached_property
    def _levels(self) -> NDArray[np.float64]:
        return basin_levels(
            self.probes[:, self._widest_axes(np.arange(len(self.probes)))], self.k_distances
        )

    def _widest_axes(self, members: Indices) -> list[int]:
        spreads = self.probes[members].std(axis=0)
        return sorted(self.axes, key=lambda axis: -spreads[axis])[:MOST_AXES]

    def _best_interval(self, members: Indices, axis: int) -> tuple[float, int, tuple[float, ...]]:
        """The score, axis and ends of the interval whose density differs most from the rest."""
        members = members[np.argsort(self.probes[members, axis], kind="stable")]
        values, logs = self.probes[members, axis], self._levels[members]
        sums = np.concatenate([[0], np.cumsum(logs - logs.mean())])
        ends = self._candidate_ends(values)
        inside = ends - ends[:, None]
        allowed = (inside >= self.least_probes) & (inside < len(values))
        variance = (sums[ends] - sums[ends, None]) ** 2 / np.maximum(
            inside * (len(values) - inside), 1
        )
        scores = np.where(allowed, variance, 0)
        if not scores.any():
            return 0.0, axis, ()
        chosen = [
            end
            for end in ends[list(np.unravel_index(scores.argmax(), scores.shape))]
            if 0 < end < len(values)
        ]
        middles = (
            max((values[end - 1] + values[end]) / 2, np.nextafter(values[end - 1], np.inf))
            for end in chosen
        )
        return float(scores.max()), axis, tuple(map(float, middles))

    def _candidate_ends(self, values: NDArray[np.float64]) -> Indices:
        """Evenly spaced places, and the widest gaps, where the edges of a small region lie."""
        ends = np.flatnonzero(np.diff(values)) + 1
        ends = ends[(ends >= self.least_probes) & (ends <= len(values) - self.least_probes)]
        widest = ends[np.argsort(values[ends - 1] - values[ends], kind="stable")[:CANDIDATES]]
        return np.unique(
            np.concatenate([[0, len(values)], ends[:: len(ends) // CANDIDATES + 1], widest])
        )
