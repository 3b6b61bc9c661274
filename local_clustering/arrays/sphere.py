"""From latitude and longitude to points on a sphere.

The C library's sine would take as long as a third of the clustering, and it need not round the same
way on every executor. This one is a fixed sequence of additions and multiplications.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled, inlined

# Taylor's series, the highest power first. Within 45 degrees the rest is below a double's last bit.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))


@compiled
def place_on_sphere(degrees: NDArray, radius: float, points: NDArray) -> None:
    """From the first two columns of `degrees`, fill the first three of `points`."""
    for row in range(len(points)):
        north, from_axis = _sine_and_cosine(degrees[row, 0])
        east, forward = _sine_and_cosine(degrees[row, 1])
        # Adding zero turns -0.0 into 0.0, since points are compared by their bits.
        points[row, 0] = radius * from_axis * forward + 0.0
        points[row, 1] = radius * from_axis * east + 0.0
        points[row, 2] = radius * north + 0.0


@inlined
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Taking off whole right angles is exact in degrees, so the poles and 180 degrees are too."""
    quarters = np.rint(degrees * (1 / 90))
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    sine = angle + angle * _series(_SINE, angle * angle)
    cosine = 1 + _series(_COSINE, angle * angle)
    if int(quarters) & 1:
        sine, cosine = cosine, -sine
    sign = 1 - (int(quarters) & 2)
    return sign * sine, sign * cosine


@inlined
def _series(factors: tuple[float, ...], square: float) -> float:
    total = 0.0
    for factor in factors:
        total = (total + factor) * square
    return total
