"""From latitude and longitude to points on a sphere.

The C library's sine would take as long as a third of the clustering, and it need not round the same
way on every executor. This one is a fixed sequence of additions and multiplications.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled, inlined, read_only
from ..machine.threads import in_shares

_MOST_LATITUDE, _MOST_LONGITUDE = 90, 360
_SHARE = 1 << 14

# Taylor's series, the highest power first. Within 45 degrees the rest is below a double's last bit.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))


def place_on_sphere(
    degrees: NDArray, radius: float, threads: int = 1
) -> NDArray[np.float64] | None:
    """From rows of latitude and longitude. None if either is out of its range."""
    pairs, points = read_only(np.ascontiguousarray(degrees, float)), np.empty((len(degrees), 3))
    in_range = in_shares(
        lambda share: _place(pairs[share], radius, points[share]), len(points), threads, _SHARE
    )
    return points if all(in_range) else None


@compiled
def _place(degrees: NDArray, radius: float, points: NDArray) -> bool:
    """With constant strides and no branch, the compiler turns this loop into SIMD."""
    outside = 0
    for row in range(len(points)):
        latitude, longitude = degrees.flat[2 * row], degrees.flat[2 * row + 1]
        outside += (abs(latitude) > _MOST_LATITUDE) | (abs(longitude) > _MOST_LONGITUDE)
        north, from_axis = _sine_and_cosine(latitude)
        east, forward = _sine_and_cosine(longitude)
        # Adding zero turns -0.0 into 0.0, since points are compared by their bits.
        points.flat[3 * row] = radius * from_axis * forward + 0.0
        points.flat[3 * row + 1] = radius * from_axis * east + 0.0
        points.flat[3 * row + 2] = radius * north + 0.0
    return outside == 0


@inlined
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Taking off whole right angles is exact in degrees, so the poles and 180 degrees are too."""
    quarters = np.rint(degrees * (1 / 90))
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    sine = angle + angle * _series(_SINE, angle * angle)
    cosine = 1 + _series(_COSINE, angle * angle)
    if np.int32(quarters) & 1:
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if np.int32(quarters) & 2 else (sine, cosine)


@inlined
def _series(factors: tuple[float, ...], square: float) -> float:
    total = 0.0
    for factor in factors:
        total = (total + factor) * square
    return total
