"""The plan: a tree of cuts, whose leaves are the slabs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_MOST_BOUNDS_COMPARED, _CACHED_VALUES = 128, 8192


@dataclass(frozen=True)
class Leaf:
    eps: float

    slab_count = 1

    @property
    def largest_eps(self) -> float:
        return self.eps


@dataclass(frozen=True)
class Split:
    """Parts side by side on one axis. A point on a cut belongs to the part above it."""

    axis: int
    cuts: tuple[float, ...]
    parts: tuple[Node, ...]

    @cached_property
    def slab_count(self) -> int:
        return sum(part.slab_count for part in self.parts)

    @cached_property
    def largest_eps(self) -> float:
        return max(part.largest_eps for part in self.parts)


type Node = Leaf | Split


class Members(NamedTuple):
    """The points that a slab, or a part of the plan, must see."""

    owned: Indices
    overlap: Indices


@dataclass(frozen=True)
class Plan:
    """Slabs are numbered from 0 in the order of the tree's leaves."""

    root: Node
    overlap: float = 1  # how far each slab sees past its cuts, in its own Eps

    @property
    def slab_count(self) -> int:
        return self.root.slab_count

    @cached_property
    def eps(self) -> NDArray[np.float64]:
        return np.array([leaf.eps for leaf in _leaves(self.root)])

    def route(self, points: NDArray[np.float64]) -> Iterator[tuple[int, Members]]:
        """Each slab that must see any of the points."""
        everyone = Members(np.arange(len(points)), np.empty(0, np.intp))
        return _route(self.root, 0, points, everyone, self.overlap)

    def owners(self, points: NDArray[np.float64]) -> NDArray[np.int32]:
        owners = np.empty(len(points), np.int32)
        for slab, members in Plan(self.root, overlap=0).route(points):
            owners[members.owned] = slab
        return owners


def divide(split: Split, points: NDArray, members: Members, overlap: float) -> Iterator[Members]:
    """The members of each of a split's parts."""
    edges = np.array([-np.inf, *split.cuts, np.inf])
    low, high = edges[:-1], edges[1:]
    if overlap:
        reach = overlap * np.array([part.largest_eps for part in split.parts])
        # A computed distance can round down to Eps, and the sum with the cut rounds too.
        low = np.nextafter(low - reach * (1 + 1e-9), -np.inf)
        high = np.nextafter(high + reach * (1 + 1e-9), np.inf)
    values = np.ascontiguousarray(points[:, split.axis])
    bounds = np.unique(np.concatenate([edges, low, high]))
    owned = _Intervals.of(members.owned, values.take(members.owned), bounds)
    others = _Intervals.of(members.overlap, values.take(members.overlap), bounds)
    places = (np.searchsorted(bounds, each) for each in (low, edges[:-1], edges[1:], high))
    for first, start, stop, last in zip(*places, strict=True):
        beside = [owned.between(first, start), owned.between(stop, last)]
        yield Members(
            owned.between(start, stop), np.concatenate([*beside, others.between(first, last)])
        )


class _Intervals(NamedTuple):
    """Indices of points, grouped by the interval between two bounds that each point lies in."""

    indices: Indices
    offsets: Indices  # by bound: how many of the points lie below it

    @classmethod
    def of(cls, indices: Indices, values: NDArray, bounds: NDArray) -> _Intervals:
        """The first bound is minus infinity, and the last is infinity."""
        intervals = _count_bounds_reached(values, bounds[1:-1])
        counts = np.bincount(intervals, minlength=len(bounds) - 1)
        # NumPy sorts types of up to 16 bits in linear time.
        order = np.argsort(intervals, kind="stable")
        return cls(indices.take(order), np.concatenate([[0], np.cumsum(counts)]))

    def between(self, lower_bound: int, upper_bound: int) -> Indices:
        return self.indices[self.offsets[lower_bound] : self.offsets[upper_bound]]


def _count_bounds_reached(values: NDArray, bounds: NDArray) -> NDArray[np.unsignedinteger]:
    """For a few bounds, comparing with all of them is quicker than a binary search."""
    if len(bounds) > _MOST_BOUNDS_COMPARED:
        return np.searchsorted(bounds, values, "right").astype(np.min_scalar_type(len(bounds)))
    counts = np.empty(len(values), np.uint8)
    for start in range(0, len(values), _CACHED_VALUES):
        some = slice(start, start + _CACHED_VALUES)
        np.add.reduce((values[some] >= bounds[:, None]).view(np.uint8), out=counts[some])
    return counts


def _route(
    node: Node, slab: int, points: NDArray, members: Members, overlap: float
) -> Iterator[tuple[int, Members]]:
    if not len(members.owned) and not len(members.overlap):
        return
    if isinstance(node, Leaf):
        yield slab, members
        return
    for part, theirs in zip(node.parts, divide(node, points, members, overlap), strict=True):
        yield from _route(part, slab, points, theirs, overlap)
        slab += part.slab_count


def _leaves(node: Node) -> Iterator[Leaf]:
    if isinstance(node, Leaf):
        yield node
    else:
        for part in node.parts:
            yield from _leaves(part)


def with_leaves(node: Node, replacements: Iterator[Node]) -> Node:
    """The same cuts, with each slab in turn replaced."""
    if isinstance(node, Leaf):
        return next(replacements)
    return Split(
        node.axis, node.cuts, tuple(with_leaves(part, replacements) for part in node.parts)
    )


def node_from_json(stored: dict[str, Any]) -> Node:
    """The inverse of `dataclasses.asdict`."""
    if "eps" in stored:
        return Leaf(stored["eps"])
    return Split(stored["axis"], tuple(stored["cuts"]), tuple(map(node_from_json, stored["parts"])))
