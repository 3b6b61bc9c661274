"""Lexicographic order, which makes results independent of the order of the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import inlined
from .vectors import Points, axis_count, coordinate

_VALUES_AT_ONCE = 1 << 18


def lexicographic_order(
    points: Points, rows: NDArray[np.integer] | None = None
) -> NDArray[np.intp]:
    """Of all the points or of some rows, the smallest first. Only ties need more than one axis."""
    rows = np.arange(len(points)) if rows is None else rows
    first = first_axes(points, rows, 1)[:, 0]
    order = np.argsort(first)
    first = first[order]
    repeats = np.concatenate([[False], first[1:] == first[:-1], [False]])
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])
    if len(tied):
        order[tied] = order[tied][np.lexsort(points[rows[order[tied]]].T[::-1])]
    return order


def first_axes(points: Points, rows: NDArray[np.integer], count: int) -> NDArray[np.float64]:
    if isinstance(points, np.ndarray):
        return points[rows, :count]
    shares = np.array_split(rows, len(rows) * points.shape[1] // _VALUES_AT_ONCE + 1)
    return np.concatenate([points[share][:, :count].copy() for share in shares])


@inlined
def precedes(columns: Any, one: int, other: int) -> bool:
    """Whether one point is smaller than another. `columns` is as `by_axis` gives it."""
    for axis in range(axis_count(columns)):
        value, other_value = coordinate(columns, axis, one), coordinate(columns, axis, other)
        if value != other_value:
            return value < other_value
    return False
