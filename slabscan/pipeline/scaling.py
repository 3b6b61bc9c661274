"""Standard deviations that, unlike Spark's own, do not depend on the order of the rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import STANDARD
from ..points.batch import PointBatch
from ..rows.access import RowAccess
from ..settings import Settings
from ..space import Space
from .sample import draw_sample

_HALF_MANTISSA = 2**27


class _Moments(NamedTuple):
    sums: NDArray[np.object_]  # by axis: the count, the sum and the sum of squares, as fractions


def scaled_space(access: RowAccess, settings: Settings) -> Space:
    scale = _standard_deviations(access) if settings.scale == STANDARD else settings.scale
    return replace(access.reader.space, scale=scale if isinstance(scale, tuple) else None)


def _standard_deviations(access: RowAccess) -> tuple[float, ...]:
    """One for each coordinate, over the usable rows. A constant column gets 1."""
    space = replace(access.reader.space, metric="euclidean", time=None)
    sample = draw_sample(access, space).points[:, space.group_axes :]
    if not len(sample):
        return (1.0,) * len(space.names)
    # Moments about the median, so that a far origin costs no precision.
    task = partial(_moments, np.median(sample, axis=0))
    moments = np.sum([each.sums for each in access.scan(task).collect(_Moments)], axis=0)
    variances = (squares / count - (total / count) ** 2 for count, total, squares in moments)
    return tuple(math.sqrt(max(variance, 0)) or 1.0 for variance in variances)[: len(space.names)]


def _moments(centre: NDArray, batches: Iterator[PointBatch]) -> Iterator[_Moments]:
    sums = np.zeros((len(centre), 3), object)
    for batch in batches:
        rows = batch.coordinates[:, -len(centre) :].repeat(batch.rows_per_point.astype(int), axis=0)
        for axis, values in enumerate((rows - centre).T):
            sums[axis] += [len(values), _exact_sum(values), _exact_sum(values**2)]
    yield _Moments(sums)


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
