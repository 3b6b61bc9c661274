"""Standard deviations that do not depend on the order of the rows, as Spark's own do."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .blocks import Packer
from .messages import Batches, Kind, Message
from .sampling import draw_sample
from .scanning import Scan

_HALF_MANTISSA = 2**27


def standard_deviations(scan: Scan, packer: Packer) -> tuple[float, ...]:
    """One for each coordinate, over the usable rows. A constant column gets 1."""
    packer = replace(packer, space=replace(packer.space, metric="euclidean"))
    sample = draw_sample(scan, packer).points[:, packer.space.group_axes :]
    if not len(sample):
        return (1.0,) * packer.layout.dimensions
    # Moments about the median, so that a far origin costs no precision.
    stage = partial(_moments, packer, np.median(sample, axis=0))
    moments = np.sum(scan.run(stage).reports(), axis=0)
    variances = (squares / count - (total / count) ** 2 for count, total, squares in moments)
    return tuple(math.sqrt(max(variance, 0)) or 1.0 for variance in variances)


def _moments(packer: Packer, centre: NDArray, batches: Batches) -> Iterator[Message]:
    moments = np.zeros((len(centre), 3), object)
    for block, _ in packer.pack(batches):
        for axis, values in enumerate((block.points[:, packer.space.group_axes :] - centre).T):
            moments[axis] += [len(values), _exact_sum(values), _exact_sum(values**2)]
    yield Message(Kind.REPORT, moments)


def _exact_sum(values: NDArray[np.float64]) -> Fraction:
    """Sums each half of the mantissas, as whole numbers, apart for each exponent."""
    mantissas, exponents = np.frexp(values)
    low, high = np.modf(mantissas * _HALF_MANTISSA)
    least = int(exponents.min(initial=0))
    highs, lows = (np.bincount(exponents - least, half) for half in (high, low))
    sums = (
        (Fraction(highs[place]) + Fraction(lows[place])) * Fraction(2) ** (least + int(place))
        for place in np.flatnonzero((highs != 0) | (lows != 0))
    )
    return sum(sums, Fraction()) / _HALF_MANTISSA
