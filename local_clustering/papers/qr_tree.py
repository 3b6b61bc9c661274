"""The QR*-tree: a quadtree whose leaves each hold an R*-tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rtree import index

MAX_DIMENSIONS = 64
LEAF_POINTS = 32_768
# One call to an R*-tree can return this many times LEAF_POINTS hits.
QUERIES_PER_CALL = 256
RTREE_CAPACITY = 16


class Hits(NamedTuple):
    """The points in some queries' boxes: `counts[i]` of them, in turn, for `queries[i]`."""

    queries: NDArray[np.intp]
    counts: NDArray[np.int64]
    points: NDArray[np.int64]


class _Quadrants(NamedTuple):
    axes: NDArray[np.intp]
    centre: NDArray[np.float64]
    children: dict[tuple[bool, bool], _Node]  # by whether they lie above the centre


type _Node = _Quadrants | index.Index


class QRTree:
    """In any dimension, a quadtree node quarters its two widest sides."""

    def __init__(self, points: NDArray[np.float64], leaf_points: int = LEAF_POINTS) -> None:
        self._leaf_points = leaf_points
        self._root = self._build(_planar(points), np.arange(len(points))) if len(points) else None

    def search(self, centres: NDArray[np.float64], reach: float) -> Iterator[Hits]:
        """The points within `reach` of each centre on every axis, in batches of bounded size."""
        if self._root is not None:
            yield from _search(self._root, *boxes_around(centres, reach), np.arange(len(centres)))

    def _build(self, points: NDArray[np.float64], numbers: NDArray[np.intp]) -> _Node:
        low, high = points.min(axis=0), points.max(axis=0)
        if len(points) <= self._leaf_points or (low == high).all():
            return r_star_tree(points, numbers)
        axes = np.argsort(low - high)[:2]
        centre = np.maximum((low + high) / 2, np.nextafter(low, np.inf))[axes]
        above = points[:, axes] >= centre
        children = {}
        for sides in ((False, False), (False, True), (True, False), (True, True)):
            inside = (above[:, 0] == sides[0]) & (above[:, 1] == sides[1])
            if inside.any():
                children[sides] = self._build(points[inside], numbers[inside])
        return _Quadrants(axes, centre, children)


def r_star_tree(points: NDArray[np.float64], numbers: NDArray[np.intp]) -> index.Index:
    properties = index.Property(
        dimension=points.shape[1],
        variant=index.RT_Star,
        leaf_capacity=RTREE_CAPACITY,
        index_capacity=RTREE_CAPACITY,
        near_minimum_overlap_factor=RTREE_CAPACITY // 2,
        fill_factor=0.95,
    )
    return index.Index((numbers, points, points), properties=properties)


def boxes_around(centres: NDArray[np.float64], reach: float) -> tuple[NDArray, NDArray]:
    """With a margin for rounding."""
    centres, reach = _planar(centres), reach * (1 + 1e-9)
    return np.nextafter(centres - reach, -np.inf), np.nextafter(centres + reach, np.inf)


def _planar(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """rtree has no one-dimensional index."""
    return np.hstack([points, np.zeros_like(points)]) if points.shape[1] == 1 else points


def _search(node: _Node, low: NDArray, high: NDArray, queries: NDArray[np.intp]) -> Iterator[Hits]:
    if not isinstance(node, _Quadrants):
        for start in range(0, len(queries), QUERIES_PER_CALL):
            some = queries[start : start + QUERIES_PER_CALL]
            yield Hits(some, *_points_in_boxes(node, low[some], high[some]))
        return
    reaches = [
        {False: low[queries, axis] < centre, True: high[queries, axis] >= centre}
        for axis, centre in zip(node.axes, node.centre, strict=True)
    ]
    for (first, second), child in node.children.items():
        theirs = queries[reaches[0][first] & reaches[1][second]]
        if len(theirs):
            yield from _search(child, low, high, theirs)


def _points_in_boxes(tree: index.Index, low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
    """How many points each box holds, and those points, box by box."""
    points, counts = tree.intersection_v(low, high)
    return counts.astype(np.int64), points
