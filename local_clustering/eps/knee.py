"""Reads an Eps off the k-distance curve."""

import numpy as np
from numpy.typing import NDArray

# The largest k-distances are left out, because they would move the knee into the noise.
POINTS_DROPPED, LEAST_SHARE_DROPPED, MOST_SHARE_DROPPED = 5, 0.005, 0.02
STEPS = 201


def suggest_eps(k_distances: NDArray[np.float64]) -> float:
    """The knee: where the sorted curve lies farthest below the line between its ends."""
    dropped = np.clip(POINTS_DROPPED / len(k_distances), LEAST_SHARE_DROPPED, MOST_SHARE_DROPPED)
    curve = np.quantile(k_distances, np.linspace(0, 1 - dropped, STEPS))
    below_line = np.linspace(curve[0], curve[-1], STEPS) - curve
    # A curve without a knee has no noise to leave out.
    return float(curve[np.argmax(below_line)] if below_line.max() > 0 else curve[-1])
