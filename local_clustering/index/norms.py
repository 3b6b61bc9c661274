"""The norms that distances are measured in.

Kernels compare reduced distances, which skip the Euclidean norm's square root. Axes are always
summed in order, so a distance rounds the same way everywhere, and the computed distance to a box
never exceeds that to a point in it.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..machine.compiled import inlined
from ..machine.lanes import Lanes, absolute, first, larger, spread

EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)

MINKOWSKI_POWER = {EUCLIDEAN: 2.0, MANHATTAN: 1.0, CHEBYSHEV: np.inf}


def reduced_limit(norm: int, eps: ArrayLike) -> NDArray[np.float64]:
    """The largest reduced distance that is still within Eps."""
    eps = np.asarray(eps, np.float64)
    if norm != EUCLIDEAN:
        return eps
    # Several squares have the same rounded root, and eps * eps need not be the last of them.
    limit = eps * eps
    for _ in range(2):
        following = np.nextafter(limit, np.inf)
        limit = np.where(np.sqrt(following) <= eps, following, limit)
    return limit


@inlined
def accumulate(norm: int, reduced: Lanes, difference: Lanes) -> Lanes:
    """Add one axis to a reduced distance."""
    if norm == EUCLIDEAN:
        return reduced + difference * difference
    if norm == MANHATTAN:
        return reduced + absolute(difference)
    return larger(reduced, absolute(difference))


@inlined
def accumulate_scalar(norm: int, reduced: float, difference: float) -> float:
    """The same for one pair of points. The compiler drops the lanes that are not used."""
    return first(accumulate(norm, spread(reduced), spread(difference)))


@inlined
def true_distance(norm: int, reduced: float) -> float:
    return np.sqrt(reduced) if norm == EUCLIDEAN else reduced
