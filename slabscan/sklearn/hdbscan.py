"""HDBSCAN for arrays in memory."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arguments import LARGEST_NUMBER, SMALLEST_NUMBER
from ..errors import InputError
from ..local_clustering.arrays.disjoint_sets import singletons, union_pairs
from ..local_clustering.arrays.duplicates import distinct_rows
from ..local_clustering.hierarchy.condensed import (
    NONE,
    CondensedTree,
    Entries,
    condense,
    entries_of,
)
from ..local_clustering.hierarchy.forest import Linking
from ..local_clustering.hierarchy.selection import (
    Selection,
    in_order,
    probabilities,
    select,
    spread_down,
    tally,
)
from ..local_clustering.hierarchy.skeleton import contract
from ..local_clustering.numbering import number_components
from ..local_clustering.slab import NOISE
from ..settings import MAX_HDBSCAN_MIN_PTS
from ..space import ANY_DISTANCE, Space
from .arrays import METRIC_OPTIONS, space_for, threads_for

INFINITE, MISSING = -2, -3


class HDBSCAN(ClusterMixin, BaseEstimator):
    """Exact HDBSCAN, in memory that is linear in the points.

    Labels do not depend on the order of the rows: all the links of one length are cut at once, and
    clusters are numbered in the lexicographic order of their smallest point.

    Parameters
    ----------
    min_cluster_size : int
        Fewer rows than this are no cluster.
    min_samples : int or None
        A point's core distance is the distance to this many neighbours, itself counted. None
        stands for `min_cluster_size`. The time grows with its square, and the limit is 2,000.
    cluster_selection_epsilon : float
        Clusters that are closer than this stay together.
    max_cluster_size : int or None
        Excess of mass chooses no cluster with more rows.
    metric : str
        As for `DBSCAN`.
    alpha : float
        Distances, but not core distances, are divided by this.
    cluster_selection_method : "eom" or "leaf"
    allow_single_cluster : bool
        Whether all the data may be chosen as one cluster.
    store_centers : None, "centroid", "medoid" or "both"
    metric_params, algorithm, leaf_size, copy
        Accepted so that scikit-learn's calls run unchanged. `X` is never modified.
    n_jobs : int or None
        Threads: -1 for all cores, None for one.
    max_eps : float or None
        Longer links count as just over this, as they do in `slabscan.hdbscan`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster; -1 for noise, -2 with an infinite value, and -3 with a NaN.
    probabilities_ : ndarray of shape (n_samples,)
        How long each row stays in its cluster, from 0 for noise to 1.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Weighted by the probabilities, if `store_centers` asks for them.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "min_cluster_size": [Interval(Integral, 2, None, closed="left")],
        "min_samples": [Interval(Integral, 1, None, closed="left"), None],
        "cluster_selection_epsilon": [Interval(Real, 0, None, closed="left")],
        "max_cluster_size": [Interval(Integral, 1, None, closed="left"), None],
        "metric": [METRIC_OPTIONS],
        "metric_params": [dict, None],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
        "cluster_selection_method": [StrOptions({"eom", "leaf"})],
        "allow_single_cluster": ["boolean"],
        "store_centers": [StrOptions({"centroid", "medoid", "both"}), None],
        "copy": ["boolean"],
        "max_eps": [Interval(Real, SMALLEST_NUMBER, LARGEST_NUMBER, closed="both"), None],
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = -1,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = False,
        max_eps: float | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.max_eps = max_eps

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: Any = None) -> HDBSCAN:
        self._validate_params()
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        self._outliers, usable = np.full(len(rows), NOISE), np.arange(len(rows))
        if not np.isfinite(rows.sum()):
            self._outliers[np.isinf(rows).any(axis=1)] = INFINITE
            self._outliers[np.isnan(rows).any(axis=1)] = MISSING
            usable = np.flatnonzero(self._outliers == NOISE)
        space, coordinates = space_for(self, rows.take(usable, axis=0))
        if (has_direction := space.usable(coordinates)) is not None:
            usable, coordinates = usable[has_direction], coordinates[has_direction]
        self._link(space, coordinates, usable)
        labels, strengths = self._label()
        self.labels_, self.probabilities_ = self._by_row(labels), np.zeros(len(rows))
        self.probabilities_[usable] = strengths.take(self._positions)
        self.probabilities_[self._outliers == MISSING] = np.nan
        if self.store_centers:
            self._store_centres(rows)
        return self

    def dbscan_clustering(
        self, cut_distance: float, min_cluster_size: int = 5
    ) -> NDArray[np.int64]:
        """The labels of DBSCAN without border points, from the links shorter than the cut."""
        check_is_fitted(self)
        parents, count = singletons(len(self._points)), len(self._points)
        ends = self._links.ends[self._links.lengths < cut_distance]
        union_pairs(parents, *ends.T.astype(np.intp))
        is_core = self._cores < cut_distance
        components, numbers, _ = number_components(self._points, is_core, parents)
        labels = np.append(numbers, NOISE)[components[:count]]
        is_large = np.bincount(labels + 1, self._copies)[1:] >= min_cluster_size
        return self._by_row(
            np.append(np.where(is_large, np.cumsum(is_large) - 1, NOISE), NOISE)[labels]
        )

    def _link(self, space: Space, coordinates: NDArray, usable: NDArray[np.intp]) -> None:
        min_pts = self.min_samples or self.min_cluster_size
        if len(coordinates) < max(2, min_pts):
            raise InputError(
                f"n_samples={len(coordinates)}, and HDBSCAN needs at least 2 and `min_samples` "
                f"({min_pts}). Give more rows, or lower `min_samples`."
            )
        if min_pts > MAX_HDBSCAN_MIN_PTS:
            raise InputError(
                f"`min_samples` is {min_pts:,}, and the limit is {MAX_HDBSCAN_MIN_PTS:,}. Set it "
                "apart from `min_cluster_size`: 10 to 100 is usual."
            )
        points = space.embed(coordinates) + 0.0
        firsts, places = distinct_rows(points)
        points, copies = points.take(firsts, axis=0), np.bincount(places).astype(float)
        self._threads = threads_for(coordinates, self.n_jobs)
        if self.alpha != 1 and space.metric in ("haversine", "cosine"):
            raise InputError(f"With {space.metric}, `alpha` must be 1. Leave it out.")
        linking = Linking(
            space.norm,
            min_pts,
            self.min_cluster_size,
            space.embed_eps(self.max_eps * self.alpha) if self.max_eps else ANY_DISTANCE,
            space.users_distance,
            self.alpha,
        )
        forest = linking.forest(points, copies, self._threads)
        positions = np.empty(len(points), np.intp)
        positions[forest.rows] = np.arange(len(points))
        self._usable, self._positions = usable, positions.take(places)
        self._points, self._copies = points.take(forest.rows, axis=0), copies.take(forest.rows)
        self._links = forest.links._replace(lengths=forest.links.lengths / self.alpha)
        self._cores = linking.in_users_unit(forest.cores) / self.alpha

    def _label(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """By position."""
        size = self.min_cluster_size
        skeleton, anchors = contract(self._copies, self._links, np.empty(0, np.intp), size)
        tree, vertices = condense(
            skeleton,
            np.zeros(len(skeleton.weights), int),
            size,
            np.nextafter(self.max_eps or ANY_DISTANCE, np.inf),
        )
        entries = entries_of(tree, vertices, anchors, self._threads)
        tallies, smallest = tally(tree, entries, self._copies, self._points)
        selection = Selection(
            takes_leaves=self.cluster_selection_method == "leaf",
            min_eps=self.cluster_selection_epsilon,
            max_size=self.max_cluster_size or np.inf,
            allows_root=self.allow_single_cluster,
        )
        chosen = select(tree, tallies, selection)
        holders = np.flatnonzero(smallest != NONE)
        clusters = chosen[holders[in_order(chosen[holders], self._points[smallest[holders]])]]
        labels = spread_down(chosen, clusters, np.arange(len(clusters))).take(entries.clusters)
        labels[self._strays_of_root(tree, chosen, entries)] = NOISE
        return labels, probabilities(tree, chosen, entries) * (labels != NOISE)

    def _strays_of_root(
        self, tree: CondensedTree, chosen: NDArray, entries: Entries
    ) -> NDArray | list:
        """If all the data is the one cluster, only the points that stay long enough are in it."""
        if not len(chosen) or chosen[-1] == NONE:
            return []
        return entries.lengths > (self.cluster_selection_epsilon or tree.deaths[-1])

    def _by_row(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        by_row = self._outliers.copy()
        by_row[self._usable] = labels.take(self._positions)
        return by_row

    def _store_centres(self, rows: NDArray[np.float64]) -> None:
        order = np.argsort(self.labels_, kind="stable")
        starts = np.searchsorted(self.labels_[order], np.arange(self.labels_.max() + 1))
        clusters = [(rows[each], self.probabilities_[each]) for each in np.split(order, starts)[1:]]
        if self.store_centers != "medoid":
            centroids = [np.average(points, 0, weights) for points, weights in clusters]
            self.centroids_ = np.reshape(centroids, (-1, rows.shape[1]))
        if self.store_centers != "centroid":
            self.medoids_ = np.reshape(
                [self._medoid(*each) for each in clusters], (-1, rows.shape[1])
            )

    def _medoid(self, points: NDArray, weights: NDArray) -> NDArray:
        """It compares all the pairs of a cluster."""
        chunks = pairwise_distances_chunked(points, metric=self.metric, **self.metric_params or {})
        return points[np.concatenate([chunk @ weights for chunk in chunks]).argmin()]
