"""Each library as a function of the points and the settings. It returns labels and core points."""

from importlib import import_module

import numpy as np

from .measuring import THREADS

ESTIMATORS = {
    "slabscan": "slabscan.sklearn",
    "scikit-learn": "sklearn.cluster",
    "intelex": "sklearnex.cluster",
}
HIERARCHIES = {
    "slabscan": ("slabscan.sklearn", {"n_jobs": THREADS}),
    "scikit-learn": ("sklearn.cluster", {"n_jobs": THREADS}),
    "fast_hdbscan": ("fast_hdbscan", {}),
    "hdbscan": ("hdbscan", {"core_dist_n_jobs": THREADS}),
}


def dbscan(library, points, eps, min_pts, metric):
    if library in ESTIMATORS:
        estimator = import_module(ESTIMATORS[library]).DBSCAN
        fitted = estimator(eps=eps, min_samples=min_pts, metric=metric, n_jobs=THREADS).fit(points)
        return fitted.labels_, fitted.core_sample_indices_
    module = import_module(library)
    if library == "dbscan":
        return module.DBSCAN(points, eps, min_pts)
    if library == "mlpack":
        return module.dbscan(input_=points, epsilon=eps, min_size=min_pts)["assignments"], None
    # faiss finds only the neighbours, which is all that is timed. The vectors have length 1.
    index = module.IndexFlatIP(points.shape[1])
    index.add(points)
    index.range_search(points, 1 - eps)
    return None, None


def hdbscan(library, points, min_size, min_pts):
    """Except in scikit-learn and slabscan, a point is not among its own neighbours."""
    if library == "quitefastmst":
        import_module(library).mst_euclid(points, M=min_pts - 1)
        return None, None
    module, options = HIERARCHIES[library]
    neighbours = min_pts - (library in ("fast_hdbscan", "hdbscan"))
    estimator = import_module(module).HDBSCAN(
        min_cluster_size=min_size, min_samples=neighbours, **options
    )
    return np.asarray(estimator.fit(points).labels_), None


def on_unit_sphere(radians, eps, min_pts):
    """The points and the settings for a library without haversine, which is not timed for this."""
    north, east = radians.T
    points = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.column_stack(points), (2 * np.sin(eps / 2), min_pts, "euclidean")
