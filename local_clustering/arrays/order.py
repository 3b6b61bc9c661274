"""Lexicographic order, which makes results independent of the order of the rows."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import inlined


def lexicographic_order(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows' indices, smallest point first. Other axes are read only for ties on the first."""
    order = np.argsort(points[:, 0])
    first = points[order, 0]
    repeats = np.concatenate([[False], first[1:] == first[:-1], [False]])
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])
    if len(tied):
        order[tied] = order[tied][np.lexsort(points[order[tied]].T[::-1])]
    return order


@inlined
def precedes(columns: NDArray[np.float64], one: int, other: int) -> bool:
    """Whether one point is smaller than another. `columns` is by axis and point."""
    for axis in range(len(columns)):
        if columns[axis, one] != columns[axis, other]:
            return columns[axis, one] < columns[axis, other]
    return False
