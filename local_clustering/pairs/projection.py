"""Projects points on their leading principal components, which never lengthens a distance."""

import numpy as np
from numpy.typing import NDArray

SAMPLE = 2048
# Measuring a pair costs about this many times as much for each axis as its product does.
MEASURING_COST = 40


def project(points: NDArray[np.float64], eps: float) -> NDArray[np.float64]:
    """Centred points, on the number of principal components that makes the search fastest."""
    sample = points[:: len(points) // SAMPLE + 1]
    centre = sample.mean(axis=0)
    scaled = (sample - centre) / max(np.abs(sample - centre).max(), eps)
    basis = _principal_axes(scaled)
    # The components overfit their own sample, so their number is chosen on other points.
    held_out = points[1 :: len(points) // SAMPLE + 1]
    width = _cheapest_width((held_out - centre) @ basis, eps, points.shape[1])
    projected = np.empty((len(points), width or points.shape[1]))
    for start in range(0, len(points), SAMPLE):
        centred = points[start : start + SAMPLE] - centre
        projected[start : start + SAMPLE] = centred @ basis[:, :width] if width else centred
    return projected


def _principal_axes(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orthonormal columns, in order of falling variance."""
    if sample.shape[1] > len(sample):
        return np.linalg.svd(sample, full_matrices=False)[2].T.copy()
    return np.linalg.eigh(sample.T @ sample)[1][:, ::-1].copy()


def _cheapest_width(sample: NDArray[np.float64], eps: float, dimensions: int) -> int | None:
    """The number of components to keep, or None if the original axes are cheaper."""
    if len(sample) < 2:
        return None
    pairs = np.random.RandomState(0).randint(len(sample), size=(2, 8 * SAMPLE))
    pairs = pairs[:, pairs[0] != pairs[1]]
    distances = np.cumsum(np.square(sample[pairs[0]] - sample[pairs[1]]), axis=1)
    passing = (distances <= eps * eps).mean(axis=0)
    # A sample misses rare candidate pairs, so keep a few more components than it suggests.
    widths = np.minimum((np.arange(len(passing)) + 1) * 9 // 8 + 8, dimensions)
    costs = widths + passing * dimensions * MEASURING_COST
    best = int(widths[np.argmin(costs)])
    return best if best <= sample.shape[1] else None
