"""DBSCAN for arrays in memory."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, validate_data

from ..arguments import DEVICES, LARGEST_NUMBER, SMALLEST_NUMBER
from ..devices import open_gpu
from ..errors import InputError
from ..local_clustering.choice import has_many_dimensions
from ..local_clustering.kernels import KERNELS
from ..local_clustering.labelling import cluster_slab
from ..local_clustering.machine.threads import POINTS_PER_SHARE, in_shares
from ..local_clustering.slab import NOISE, Slab
from ..settings import MAX_MIN_PTS
from ..space import Space, units_per_weight, whole_weights
from .arrays import METRIC_OPTIONS, space_for, threads_for


class DBSCAN(ClusterMixin, BaseEstimator):
    """Exact DBSCAN, in memory that is linear in the points whatever `eps` is.

    Labels do not depend on the order of the rows: a border point joins its nearest core point, and
    clusters are numbered in the lexicographic order of their smallest core point.

    Parameters
    ----------
    eps : float
        Two points are neighbours if their distance is at most this.
    min_samples : int
        The number, or weight, of neighbours that makes a point core. It counts itself.
    metric : str
        "euclidean", "manhattan", "chebyshev", "cosine", "haversine", or "minkowski" with `p` of 1,
        2 or infinity. As in scikit-learn, haversine takes latitude, longitude and `eps` in radians.
    metric_params, algorithm, leaf_size
        Accepted so that scikit-learn's calls run unchanged. `metric_params` may hold only `p`.
    n_jobs : int or None
        Threads: -1 for all cores, None for one.
    device : "cpu" or "cuda"
        Where pairs are proposed, from 8 dimensions on. The labels are the same.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
    components_ : ndarray of shape (n_core_samples, n_features)
        A copy of the core points.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "eps": [Interval(Real, SMALLEST_NUMBER, LARGEST_NUMBER, closed="both")],
        "min_samples": [Interval(Integral, 1, MAX_MIN_PTS, closed="both")],
        "metric": [METRIC_OPTIONS],
        "metric_params": [dict, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 1, np.inf, closed="both"), None],
        "n_jobs": [Integral, None],
        "device": [StrOptions(set(DEVICES))],
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> DBSCAN:
        self._validate_params()
        rows = validate_data(
            self, X, dtype=[np.float64, np.float32, np.float16], ensure_all_finite=False
        )
        space, coordinates = space_for(self, rows, self.p)
        threads = threads_for(coordinates, self.n_jobs)
        usable = _usable_rows(space, coordinates, threads)
        if usable is not None and np.isnan(rows).any():
            raise InputError("Input X contains NaN. Drop or fill those rows first.")
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, rows)
        if usable is None:
            self.labels_, is_core = self._cluster(space, coordinates, weights, threads)
        else:
            # A zero vector has no cosine with anything, and arrays have no null.
            self.labels_, is_core = np.full(len(rows), NOISE), np.zeros(len(rows), np.bool_)
            if usable.any():
                self.labels_[usable], is_core[usable] = self._cluster(
                    space,
                    coordinates[usable],
                    None if weights is None else weights[usable],
                    threads,
                )
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = _take_rows(rows, self.core_sample_indices_, threads)
        return self

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        return self.fit(X, sample_weight=sample_weight).labels_

    def _cluster(
        self, space: Space, coordinates: NDArray, weights: NDArray | None, threads: int
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        min_pts = float(self.min_samples)
        if weights is not None:
            weights = whole_weights(weights.astype(np.float64), self.min_samples, "sample_weight")
            min_pts *= units_per_weight(self.min_samples)
        gpu = open_gpu(0) if self.device == "cuda" else None
        is_wide = has_many_dimensions(coordinates.shape[1], space.norm)
        slab = Slab(
            space.vectors(coordinates, threads=threads)
            if is_wide
            else space.embed(coordinates.astype(float, copy=False), threads),
            space.embed_eps(float(self.eps)),
            min_pts,
            space.norm,
            weights,
            threads=threads,
            gpu=gpu,
        )
        clusters = cluster_slab(slab, KERNELS["exact"])
        return clusters.labels, clusters.is_core


def _usable_rows(space: Space, coordinates: NDArray, threads: int) -> NDArray[np.bool_] | None:
    """As `Space.usable`. The threads settle the usual case, in which all are."""
    shares = in_shares(
        lambda share: space.usable(coordinates[share]), len(coordinates), threads, POINTS_PER_SHARE
    )
    return None if all(usable is None for usable in shares) else space.usable(coordinates)


def _take_rows(rows: NDArray, chosen: NDArray[np.intp], threads: int) -> NDArray:
    if not rows.flags.c_contiguous:
        return rows[chosen]  # each `take` would first copy them all
    taken = np.empty((len(chosen), rows.shape[1]), rows.dtype)
    in_shares(
        lambda share: rows.take(chosen[share], axis=0, out=taken[share], mode="clip"),
        len(chosen),
        threads,
        POINTS_PER_SHARE,
    )
    return taken
