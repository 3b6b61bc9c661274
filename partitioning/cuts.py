"""Balanced cuts on one axis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The largest slab may own this many times the mean.
MAX_IMBALANCE = 1.5
GAPS_PER_SLAB = 16
LEAST_GAPS = 1024


class Projection:
    """A weighted sample as seen on one axis."""

    def __init__(self, values: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
        self.values, places = np.unique(values, return_inverse=True)
        self.cumulative = np.concatenate([[0], np.cumsum(np.bincount(places, weights))])
        self.total = float(self.cumulative[-1])

    def weight_below(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.cumulative[np.searchsorted(self.values, places)]

    def weight_near(self, places: NDArray[np.float64], reach: float) -> NDArray[np.float64]:
        above = self.cumulative[np.searchsorted(self.values, places + reach, "right")]
        return above - self.weight_below(places - reach)

    def crowding(self, reach: float) -> float:
        """The share of the sample that a typical cut would copy. Lower is better."""
        quantiles = np.searchsorted(self.cumulative, np.linspace(0.1, 0.9, 17) * self.total) - 1
        return float(self.weight_near(self.values[quantiles], reach).mean() / self.total)

    def cut(self, count: int, eps: float, reach: float) -> tuple[float, ...] | None:
        """Cuts into `count` balanced slabs, no inner one narrower than Eps, if there are any."""
        if count > len(self.values):
            return None
        places = self._candidates(count)
        steps = _Steps.between(places, self.weight_below(places), count, eps)
        finishes = steps.ways_to_finish(count)
        if not finishes[count][0]:
            return None
        copied = self.weight_near(places, reach)
        cuts, current = [], 0
        for remaining in range(count - 1, 0, -1):
            options = np.arange(steps.first[current], steps.stop[current])
            options = options[finishes[remaining][options]]
            even = steps.below[current] + (self.total - steps.below[current]) / (remaining + 1)
            unevenness = (steps.below[options] - even) ** 2 / (self.total / count)
            current = options[np.argmin(copied[options] + 4 * unevenness)]
            cuts.append(float(places[current]))
        return tuple(cuts)

    def obstacle(self, count: int) -> str:
        """Why `cut` failed."""
        heaviest = np.diff(self.cumulative).max() / self.total
        if count > len(self.values):
            return f"it has only {len(self.values)} distinct value(s)"
        if heaviest > MAX_IMBALANCE / count:
            return (
                f"{100 * heaviest:.3g}% of the points share one value, more than one slab may own"
            )
        if self.cut(count, 0, 0) is None:
            return "too many points share values for the slabs to be balanced"
        return "balanced slabs would be narrower than Eps"

    def _candidates(self, count: int) -> NDArray[np.float64]:
        """Places to cut: both infinities, and three in the widest gap of each run of values."""
        runs = self.cumulative[1:-1] * max(LEAST_GAPS, GAPS_PER_SLAB * count) // self.total
        by_width = np.lexsort([-np.diff(self.values), runs])
        gaps = by_width[np.unique(runs[by_width], return_index=True)[1]]
        lower, upper = self.values[gaps], self.values[gaps + 1]
        inside = [lower + (upper - lower) * share for share in (0.01, 0.5, 0.99)]
        places = np.clip(inside, np.nextafter(lower, np.inf), upper)
        return np.concatenate([[-np.inf], np.unique(places), [np.inf]])


class _Steps(NamedTuple):
    """A slab that begins at candidate i may end at candidates first[i] to stop[i], exclusive."""

    below: NDArray[np.float64]
    first: NDArray[np.intp]
    stop: NDArray[np.intp]

    @classmethod
    def between(cls, places: NDArray, below: NDArray, count: int, eps: float) -> _Steps:
        not_empty = np.searchsorted(below, below, "right")
        wide_enough = np.searchsorted(places, places + eps)
        stop = np.searchsorted(below, below + MAX_IMBALANCE * below[-1] / count, "right")
        return cls(below, np.minimum(np.maximum(not_empty, wide_enough), stop), stop)

    def ways_to_finish(self, count: int) -> list[NDArray[np.bool_]]:
        """For each number of slabs, the candidates from which that many reach the end."""
        finishes = [np.arange(len(self.below)) == len(self.below) - 1]
        for _ in range(count):
            before = np.concatenate([[0], np.cumsum(finishes[-1])])
            finishes.append(before[self.stop] > before[self.first])
        return finishes
