"""Measures the pairs that the matrix products propose, in float64.

The distance that decides is summed axis by axis, as everywhere else. That is slow, so a sum in SIMD
lanes goes first. It differs only by rounding, and settles all but the pairs right at a limit.
"""

from ..arrays.vectors import Stored, value_at
from ..index.norms import LARGEST, Norm, accumulate, accumulate_scalar, true_distance
from ..machine.compiled import inlined
from ..machine.lanes import WIDTH, Lanes, largest, load, load_as_doubles, spread, total

# Far more than a sum can round, and than a unit vector can between a division and a product.
_RELATIVE_ROUNDING, _UNIT_ROUNDING = 1e-10, 1e-13


@inlined
def are_neighbours(stored: Stored, norm: Norm, one: int, other: int, limit: float) -> bool:
    if not can_meet(stored, norm, one, other):
        return False
    least, most = distance_bounds(stored, norm, one, other)
    eps = true_distance(norm, limit)
    if least > eps or most < eps:
        return most < eps
    return exact_distance(stored, norm, one, other) <= limit


@inlined
def can_meet(stored: Stored, norm: Norm, one: int, other: int) -> bool:
    """Whether they are in one group, and near enough in time."""
    for axis in range(stored.groups.shape[1]):
        if stored.groups[one, axis] != stored.groups[other, axis]:
            return False
    return not norm.within or abs(stored.times[one, 0] - stored.times[other, 0]) <= norm.within


@inlined
def exact_distance(stored: Stored, norm: Norm, one: int, other: int) -> float:
    """Reduced."""
    return _add_axes(stored, norm, one, other, 0, 0.0)


@inlined
def distance_bounds(stored: Stored, norm: Norm, one: int, other: int) -> tuple[float, float]:
    """On the true distance. They may be NaN for vectors that are all but zero."""
    lanes, whole = spread(0.0), stored.dimensions // WIDTH * WIDTH
    factor, other_factor = spread(_factor(stored, one)), spread(_factor(stored, other))
    for axis in range(0, whole, WIDTH):
        apart = _scaled(stored, one, axis) * factor - _scaled(stored, other, axis) * other_factor
        lanes = accumulate(norm, lanes, apart)
    reduced = largest(lanes) if norm.kind == LARGEST else total(lanes)
    distance = true_distance(norm, _add_axes(stored, norm, one, other, whole, reduced))
    rounding = distance * _RELATIVE_ROUNDING + (_UNIT_ROUNDING if len(stored.divisors) else 0.0)
    return distance - rounding, distance + rounding


@inlined
def _add_axes(
    stored: Stored, norm: Norm, one: int, other: int, first: int, reduced: float
) -> float:
    for axis in range(first, stored.dimensions):
        reduced = accumulate_scalar(
            norm, reduced, value_at(stored, one, axis) - value_at(stored, other, axis)
        )
    return reduced


@inlined
def _scaled(stored: Stored, row: int, axis: int) -> Lanes:
    values = load_as_doubles(stored.values, row * stored.values.shape[1] + stored.first + axis)
    return values / load(stored.scale, axis) if len(stored.scale) else values


@inlined
def _factor(stored: Stored, row: int) -> float:
    return 1 / stored.divisors[row, 0] / stored.divisors[row, 1] if len(stored.divisors) else 1.0
