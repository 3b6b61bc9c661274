"""What the two estimators share: scikit-learn's names for metrics, and the use of threads."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions

from ..errors import InputError
from ..local_clustering.slab import MAX_POINTS
from ..settings import METRICS
from ..space import Space

# Below this, counting the cores and starting the threads takes longer than the work.
_LEAST_VALUES_FOR_THREADS = 100_000

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}

METRIC_OPTIONS = StrOptions({*METRICS, *_ALIASES, "minkowski"})


def threads_for(coordinates: NDArray, n_jobs: int | None) -> int:
    return effective_n_jobs(n_jobs) if coordinates.size > _LEAST_VALUES_FOR_THREADS else 1


def space_for(estimator: Any, rows: NDArray, p: float | None = None) -> tuple[Space, NDArray]:
    """Also the rows as coordinates in that space."""
    if len(rows) > MAX_POINTS:
        raise InputError(f"One machine takes {MAX_POINTS:,} rows at most. Use slabscan.fit.")
    metric = _ALIASES.get(estimator.metric, estimator.metric)
    parameters = {"p": p or 2, **(estimator.metric_params or {})}
    if metric == "minkowski":
        metric = _MINKOWSKI.get(parameters["p"], metric)
    if metric == "minkowski" or len(parameters) > 1:
        raise InputError("Of the Minkowski metrics, only plain p = 1, 2 and inf are supported.")
    names = tuple(map(str, getattr(estimator, "feature_names_in_", range(rows.shape[1]))))
    if metric != "haversine":
        return Space(metric, names), rows
    if rows.shape[1] != 2 or np.abs(rows[:, 0]).max() > np.pi / 2:
        raise InputError(
            "As in scikit-learn, haversine takes two columns, latitude then longitude, in "
            "radians. Use np.radians(X), and divide Eps in metres by 6_371_008.8."
        )
    return Space(metric, names, radius=1), np.multiply(rows, 180 / np.pi, dtype=float)
