"""DBSCAN straight from its definition, sharing no code with the product."""

from collections import Counter
from fractions import Fraction

import numpy as np

EARTH_RADIUS = 6_371_008.8


def distance_matrix(points, metric="euclidean", others=None):
    others = points if others is None else others
    if metric == "haversine":
        lat, lon = np.radians(points).T[:, :, None]
        other_lat, other_lon = np.radians(others).T
        north, east = np.sin((lat - other_lat) / 2), np.sin((lon - other_lon) / 2)
        half_chord = np.sqrt(north**2 + np.cos(lat) * np.cos(other_lat) * east**2)
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(half_chord, 1))
    if metric == "cosine":
        return np.maximum(1 - directions(points) @ directions(others).T, 0)
    total = np.zeros((len(points), len(others)))
    for axis in range(points.shape[1]):
        gaps = np.abs(points[:, axis, None] - others[:, axis])
        if metric == "chebyshev":
            total = np.maximum(total, gaps)
        else:
            total += gaps if metric == "manhattan" else gaps * gaps
    return np.sqrt(total) if metric == "euclidean" else total


def directions(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def sort_keys(points, metric):
    """Haversine and cosine order points by their place on a sphere."""
    if metric == "haversine":
        lat, lon = np.radians(points).T
        points = np.column_stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        )
    return list(map(tuple, directions(points) if metric == "cosine" else points))


def dbscan(points, eps, min_pts, metric="euclidean", weights=None, times=None, within=None):
    """Labels and core flags. Eps may be one number for each point."""
    points = np.asarray(points, float).reshape(len(points), -1)
    distances, eps = distance_matrix(points, metric), np.broadcast_to(eps, len(points))
    counted, keys = distances <= eps[:, None], sort_keys(points, metric)
    if times is not None:
        apart = np.abs(times[:, None] - times)
        counted &= apart <= within
        distances = np.maximum(distances / eps, apart / within)
        keys = [(*key, time) for key, time in zip(keys, times, strict=True)]
    if weights is None:
        is_core = counted.sum(axis=1) >= min_pts
    else:
        exact = np.array([Fraction(str(weight)) for weight in weights])
        is_core = np.array([sum(exact[row]) >= min_pts for row in counted])
    linked = counted & counted.T
    labels = components(linked & is_core & is_core[:, None], is_core, keys)
    return with_borders(labels, is_core, linked & is_core, distances, keys), is_core


def without_small_clusters(labels, is_core, least):
    kept = [label for label in sorted(set(labels) - {-1}) if (labels == label).sum() >= least]
    numbers = np.array([kept.index(label) if label in kept else -1 for label in labels])
    return numbers, is_core & (numbers >= 0)


def with_carried_ids(labels, is_core, old_ids, next_id):
    """`old_ids` is what the earlier model predicts for each row."""
    rows = Counter(
        zip(labels[is_core & (old_ids >= 0)], old_ids[is_core & (old_ids >= 0)], strict=True)
    )
    ids = {}
    for new, old in sorted(rows, key=lambda pair: (-rows[pair], pair[1], pair[0])):
        if new not in ids and old not in ids.values():
            ids[new] = old
    fresh = sorted(set(labels) - set(ids) - {-1})
    ids |= {new: next_id + place for place, new in enumerate(fresh)}
    return np.array([ids.get(label, -1) for label in labels]), next_id + len(fresh)


def components(edges, is_core, keys):
    labels, count = np.full(len(keys), -1), 0
    for first in sorted(np.flatnonzero(is_core), key=keys.__getitem__):
        if labels[first] < 0:
            frontier = [first]
            while len(frontier):
                labels[frontier] = count
                frontier = np.flatnonzero(edges[frontier].any(axis=0) & (labels < 0))
            count += 1
    return labels


def with_borders(labels, is_core, reaches, distances, keys):
    labels = labels.copy()
    for point in np.flatnonzero(~is_core & reaches.any(axis=1)):
        offers = [
            (distances[point, core], keys[core], core) for core in np.flatnonzero(reaches[point])
        ]
        labels[point] = labels[min(offers)[2]]
    return labels


def dbscan_by_group(points, groups, eps, min_pts, metric="euclidean", weights=None):
    labels, is_core = np.empty(len(points), int), np.empty(len(points), bool)
    for group in set(groups):
        rows = np.array([each == group for each in groups])
        theirs = None if weights is None else weights[rows]
        labels[rows], is_core[rows] = dbscan(points[rows], eps, min_pts, metric, theirs)
    return labels, is_core


def predict(new, points, labels, is_core, eps, metric="euclidean"):
    cores, core_labels = points[is_core], labels[is_core]
    distances, keys = distance_matrix(new, metric, cores), sort_keys(cores, metric)
    nearest = [
        min(zip(row, keys, core_labels, strict=True), default=(np.inf,)) for row in distances
    ]
    return np.array([best[2] if best[0] <= eps else -1 for best in nearest])


def assert_same_as_scikit_learn(labels, is_core, fitted):
    """The same core points, noise and core partition. Numbers and border ties may differ."""
    np.testing.assert_array_equal(np.flatnonzero(is_core), fitted.core_sample_indices_)
    np.testing.assert_array_equal(labels < 0, fitted.labels_ < 0)
    ours, theirs = labels[is_core], fitted.labels_[is_core]
    pairs = np.unique(ours.astype(np.int64) << 32 | theirs)
    assert len(pairs) == len(np.unique(ours)) == len(np.unique(theirs))
