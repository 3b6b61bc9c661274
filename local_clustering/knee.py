"""Reads an Eps off the k-distance curve."""

import numpy as np
from numpy.typing import NDArray


def suggest_eps(k_distances: NDArray[np.float64]) -> float:
    curve = np.quantile(k_distances, np.linspace(0, 1, 201))
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], 201) - curve)])
