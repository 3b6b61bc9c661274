"""Lexicographic order, which makes results independent of the order of the rows."""

import numpy as np
from numpy.typing import NDArray


def lexicographic_order(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows' indices, smallest point first. Only ties on the first axis pay for the others."""
    order = np.argsort(points[:, 0])
    first = points[order, 0]
    repeats = np.concatenate([[False], first[1:] == first[:-1], [False]])
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])
    if len(tied):
        order[tied] = order[tied][np.lexsort(points[order[tied]].T[::-1])]
    return order
