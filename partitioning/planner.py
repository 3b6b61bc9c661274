"""Chooses the axes and the number of slabs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .cuts import MAX_IMBALANCE, Projection
from .plan import Leaf, Members, Node, Plan, Split, divide, with_leaves

# More slabs than this on one axis are thin, and so mostly overlap.
MAX_PARTS = 24
# A split is used only if its largest part has at most this share of the load,
USEFUL_LOAD = 0.85
# and if all its parts with their overlaps have at most this multiple of it.
MAX_GROWTH = 1.7


class NoBalancedCuts(Exception):
    """`obstacles` says why each axis failed, and `workable` is a slab count that would not."""

    def __init__(self, obstacles: dict[int, str], workable: int) -> None:
        self.obstacles, self.workable = obstacles, workable


class TooDense(Exception):
    """No cut can split the `load` points around `centre`, and they do not fit in one task."""

    def __init__(self, centre: NDArray[np.float64], load: float) -> None:
        self.centre, self.load = centre, load


@dataclass(frozen=True)
class Planner:
    points: NDArray[np.float64]  # the sample
    work: NDArray[np.float64]  # how many points of the data each one stands for
    axes: Sequence[int]  # those that may be cut
    max_attempts: int | None = None
    overlap: float = 1

    def exactly(self, count: int, eps: float) -> Plan:
        """That many balanced slabs on one axis."""
        if count == 1:
            return Plan(Leaf(eps), self.overlap)
        attempts = self._attempts(np.arange(len(self.points)), eps)
        for axis, projection in attempts:
            if cuts := projection.cut(count, eps, self.overlap * eps):
                return Plan(Split(axis, cuts, (Leaf(eps),) * count), self.overlap)
        raise NoBalancedCuts(
            obstacles={axis: projection.obstacle(count) for axis, projection in attempts},
            workable=max(_most_slabs(projection, count, eps) for _, projection in attempts),
        )

    def by_size(self, regions: Node, target: float, capacity: float) -> Plan:
        """Cut each region into slabs of about `target` points, as far as that helps."""
        plan = Plan(regions, self.overlap)
        subtrees: list[Node] = [Leaf(float(eps)) for eps in plan.eps]
        for region, members in plan.route(self.points):
            subtrees[region] = self._subdivide(members, float(plan.eps[region]), target, capacity)
        return Plan(with_leaves(regions, iter(subtrees)), self.overlap)

    def _subdivide(self, members: Members, eps: float, target: float, capacity: float) -> Node:
        """Split a region whose load is too large for one slab, and then each of its parts."""
        if self._load(members) > MAX_IMBALANCE * target and len(members.owned):
            for split in self._splits(members, eps, round(self._load(members) / target)):
                parts = list(divide(split, self.points, members, self.overlap))
                if self._is_useful(members, parts):
                    nodes = (self._subdivide(part, eps, target, capacity) for part in parts)
                    return Split(split.axis, split.cuts, tuple(nodes))
        if self._load(members) > capacity:
            centre = np.quantile(self.points[np.concatenate(members)], 0.5, 0, method="lower")
            raise TooDense(centre, self._load(members))
        return Leaf(eps)

    def _splits(self, members: Members, eps: float, wanted: int) -> Iterator[Split]:
        """The finest splits first, each on the most promising axis first."""
        reach = self.overlap * eps
        attempts = self._attempts(members.owned, eps)
        count = wanted if wanted <= MAX_PARTS else min(MAX_PARTS, math.isqrt(wanted))
        while count > 1:
            for axis, projection in attempts:
                cuts = projection.crowding(reach) < 1 and projection.cut(count, eps, reach)
                if cuts:
                    yield Split(axis, cuts, (Leaf(eps),) * count)
            count = 1 if count == 2 else -(-count // 2)
        yield from self._splits_around_median(attempts, eps)

    def _splits_around_median(
        self, attempts: list[tuple[int, Projection]], eps: float
    ) -> Iterator[Split]:
        """Unbalanced cuts on both sides of the median, to isolate a spot too dense to cut."""
        for axis, projection in attempts:
            median = projection.values[
                np.searchsorted(projection.cumulative, projection.total / 2) - 1
            ]
            margin = max(2 * self.overlap * eps, 4 * np.spacing(abs(median)))
            yield Split(axis, (float(median - margin), float(median + margin)), (Leaf(eps),) * 3)

    def _is_useful(self, whole: Members, parts: list[Members]) -> bool:
        loads = np.array([self._load(part) for part in parts]) / self._load(whole)
        return bool(loads.max() <= USEFUL_LOAD and loads.sum() <= MAX_GROWTH)

    def _load(self, members: Members) -> float:
        return float(self.work[members.owned].sum() + self.work[members.overlap].sum())

    def _attempts(self, owned: NDArray[np.intp], eps: float) -> list[tuple[int, Projection]]:
        """The axes to try, first those on which a cut copies the fewest points."""
        attempts = [
            (axis, Projection(self.points[owned, axis], self.work[owned])) for axis in self.axes
        ]
        attempts.sort(key=lambda attempt: attempt[1].crowding(self.overlap * eps))
        return attempts[: self.max_attempts]


def _most_slabs(projection: Projection, below: int, eps: float) -> int:
    """A count under `below` that works, as high as bisection finds."""
    works, fails = 1, below
    while fails - works > 1:
        middle = (works + fails) // 2
        works, fails = (middle, fails) if projection.cut(middle, eps, eps) else (works, middle)
    return works
