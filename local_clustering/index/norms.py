"""The norms that distances are measured in.

Kernels compare reduced distances, which skip the Euclidean norm's square root. Axes are always
summed in order, so a distance rounds the same way everywhere, and the computed distance to a box
never exceeds that to a point in it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..machine.compiled import inlined
from ..machine.lanes import Lanes, absolute, at_most, first, larger, spread, where

SQUARES, SUM, LARGEST = range(3)


class Norm(NamedTuple):
    kind: int  # how the axes add up
    # Unless it is zero, the last axis is time. That adds nothing to a distance, but two points
    # farther apart in time than this have no distance at all. It must not exceed Eps.
    within: float = 0.0
    # Whether the user's distance goes with the square of ours, as the cosine distance does.
    is_squared: bool = False


EUCLIDEAN, MANHATTAN, CHEBYSHEV = Norm(SQUARES), Norm(SUM), Norm(LARGEST)


def reduced_limit(norm: Norm, eps: ArrayLike) -> NDArray[np.float64]:
    """The largest reduced distance that is still within Eps."""
    eps = np.asarray(eps, np.float64)
    if norm.kind != SQUARES:
        return eps
    # Several squares have the same rounded root, and eps * eps need not be the last of them.
    limit = eps * eps
    for _ in range(2):
        following = np.nextafter(limit, np.inf)
        limit = np.where(np.sqrt(following) <= eps, following, limit)
    return limit


def true_distances(norm: Norm, reduced: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sqrt(reduced) if norm.kind == SQUARES else reduced


@inlined
def accumulate(norm: Norm, reduced: Lanes, difference: Lanes) -> Lanes:
    """Add one axis to a reduced distance."""
    if norm.kind == SQUARES:
        return reduced + difference * difference
    if norm.kind == SUM:
        return reduced + absolute(difference)
    return larger(reduced, absolute(difference))


@inlined
def accumulate_scalar(norm: Norm, reduced: float, difference: float) -> float:
    """The same for one pair of points. The compiler drops the lanes that are not used."""
    return first(accumulate(norm, spread(reduced), spread(difference)))


@inlined
def true_distance(norm: Norm, reduced: float) -> float:
    return np.sqrt(reduced) if norm.kind == SQUARES else reduced


@inlined
def if_in_time(norm: Norm, reduced: Lanes, time_apart: Lanes) -> Lanes:
    """NaN, which is within no limit, in the lanes that are too far apart in time."""
    return where(at_most(absolute(time_apart), spread(norm.within)), reduced, spread(np.nan))


@inlined
def share_of_limits(norm: Norm, reduced: float, limit: float, time_apart: float) -> float:
    """The larger of distance over Eps and time over `within`, which says what is nearest."""
    share = true_distance(norm, reduced) / true_distance(norm, limit)
    return max(share * share if norm.is_squared else share, abs(time_apart) / norm.within)


@inlined
def limit_for_share(norm: Norm, limit: float, share: float) -> float:
    """A reduced distance beyond which every point has a larger `share_of_limits`."""
    factor = share * share if norm.kind == SQUARES and not norm.is_squared else share
    return limit * min(1.0, factor * (1 + 1e-9))
