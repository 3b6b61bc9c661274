"""Points in fewer dimensions and in units of about Eps. No step here lengthens a distance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays.vectors import Vectors

_SAMPLE, _SAMPLED_PAIRS, _PAIRS_AT_ONCE = 2048, 8192, 512
# Outliers must not choose the axes.
_TYPICAL_SHARE = 0.9
# Below this share of a typical length, float32 products cannot tell distances apart anyway.
_FINEST_UNIT = 2.0**-10
# Coordinates are cut off here, so that no outlier overflows.
_FARTHEST = 2.0**28
# In units of one axis of one product: measuring a pair, and projecting a point, for each axis.
_MEASURING_COST, _PAIR_COST, _PROJECTING_COST = 6, 1000, 5


@dataclass(frozen=True)
class Projection:
    centre: NDArray[np.float64]
    unit: float  # at least Eps
    basis: NDArray[np.float64] | None = None  # orthonormal columns; None for the axes as they are

    @classmethod
    def plain(cls, vectors: Vectors, eps: float) -> Projection:
        sample = vectors.places(_sampled(vectors, 256, 0))
        centre = np.median(sample, axis=0)
        typical = np.median(np.abs(sample - centre).max(axis=1))
        return cls(centre, max(eps, typical * _FINEST_UNIT))

    @classmethod
    def quickest(cls, vectors: Vectors, eps: float, count: int) -> Projection:
        """On as many principal components as make a search among `count` such points fastest."""
        plain, dimensions = cls.plain(vectors, eps), vectors.stored.dimensions
        size = min(_SAMPLE, len(vectors) // 8)
        if size < 64:
            return plain
        # The components overfit their own sample, so their number is chosen on other points.
        basis = _principal_axes(plain.of(vectors, _sampled(vectors, size, 1)))
        held_out = (plain.of(vectors, _sampled(vectors, size, 2)) @ basis).astype(np.float32)
        # A sample misses rare candidate pairs, so keep a few more components than it suggests.
        widths = (np.arange(basis.shape[1]) + 1) * 17 // 16 + 4
        measuring = _passing_shares(held_out) * (_PAIR_COST + _MEASURING_COST * dimensions)
        costs = widths * (1 + _PROJECTING_COST * dimensions / count) + measuring
        width = int(widths[np.argmin(costs)])
        if width > basis.shape[1] or costs.min() > 0.9 * dimensions + measuring[-1]:
            return plain
        return cls(plain.centre, plain.unit, basis[:, :width].copy())

    @property
    def width(self) -> int:
        return len(self.centre) if self.basis is None else self.basis.shape[1]

    def of(self, vectors: Vectors, rows: NDArray[np.integer] | slice) -> NDArray[np.float64]:
        centred = vectors.places(rows)
        centred -= self.centre
        centred /= self.unit
        np.clip(centred, -_FARTHEST, _FARTHEST, out=centred)
        return centred if self.basis is None else centred @ self.basis


def _sampled(vectors: Vectors, size: int, seed: int) -> NDArray[np.intp]:
    return np.unique(np.random.default_rng(seed).integers(len(vectors), size=size))


def _principal_axes(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """In order of falling variance."""
    lengths = np.einsum("ij,ij->i", sample, sample)
    sample = sample[lengths <= np.quantile(lengths, _TYPICAL_SHARE)]
    if sample.shape[1] > len(sample):
        return np.linalg.svd(sample, full_matrices=False)[2].T
    return np.linalg.eigh(sample.T @ sample)[1][:, ::-1]


def _passing_shares(sample: NDArray[np.float32]) -> NDArray[np.float64]:
    """For each number of leading axes, the share of the pairs that those leave within one unit."""
    pairs = np.random.default_rng(0).integers(len(sample), size=(_SAMPLED_PAIRS, 2))
    pairs, passing = pairs[pairs[:, 0] != pairs[:, 1]], np.zeros(sample.shape[1])
    for some in np.array_split(pairs, _SAMPLED_PAIRS // _PAIRS_AT_ONCE):
        squares = np.square(sample[some[:, 0]] - sample[some[:, 1]])
        passing += (np.cumsum(squares, axis=1) <= 1).sum(axis=0)
    return passing / len(pairs)
