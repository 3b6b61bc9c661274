"""HDBSCAN straight from its definition: cut all the links of one length, and see what is left."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components

from .oracle import distance_matrix, sort_keys


@dataclass(eq=False)
class Cluster:
    members: np.ndarray
    birth: float
    parent: Cluster | None = None
    children: list = field(default_factory=list)
    stability: float = 0
    death: float = 0


def density(length):
    return 1 / length if length else np.inf


def link_lengths(points, min_pts, metric, max_eps):
    distances = distance_matrix(points, metric)
    distances[(points[:, None] == points).all(axis=2)] = 0
    cores = (
        np.sort(distances)[:, min_pts - 1]
        if len(points) >= min_pts
        else np.full(len(points), 1e300)
    )
    lengths = np.maximum(distances, np.maximum(cores, cores[:, None]))
    return np.minimum(lengths, np.nextafter(max_eps, np.inf))


def longest_needed(lengths):
    """The least length whose links join all the points."""
    reached, gaps, longest = np.arange(len(lengths)) == 0, lengths[0].copy(), 0
    while not reached.all():
        nearest = np.argmin(np.where(reached, np.inf, gaps))
        reached[nearest], longest = True, max(longest, gaps[nearest])
        gaps = np.minimum(gaps, lengths[nearest])
    return longest


def grow(cluster, lengths, min_size, exits):
    """Follow a cluster down until it splits or is gone. `exits` is when each point falls out."""
    left = cluster.members
    while True:
        among = lengths[np.ix_(left, left)]
        cluster.death = longest_needed(among)
        parts = connected_components(among < cluster.death)[1]
        large = [left[parts == part] for part in set(parts) if (parts == part).sum() >= min_size]
        leaving = np.setdiff1d(left, large[0]) if len(large) == 1 else left
        exits[leaving] = cluster.death
        cluster.stability += len(leaving) * (density(cluster.death) - density(cluster.birth))
        if len(large) != 1:
            cluster.children = [Cluster(members, cluster.death, cluster) for members in large]
            for child in cluster.children:
                grow(child, lengths, min_size, exits)
            return
        left = large[0]


def best_below(cluster, selection):
    """The chosen clusters among the descendants."""
    chosen = []
    for child in cluster.children:
        below = best_below(child, selection)
        wins = sum(each.stability for each in below) <= child.stability * (1 + 1e-9)
        chosen += [child] if not below or (wins and selection == "eom") else below
    return chosen


def risen(cluster, min_eps):
    if cluster.birth >= min_eps:
        return cluster
    while cluster.birth <= min_eps and cluster.parent.parent:
        cluster = cluster.parent
    return cluster


def hdbscan(
    points, min_size, min_pts, metric="euclidean", max_eps=np.inf, min_eps=0, selection="eom"
):
    """Labels, probabilities, and each cluster's Eps at birth."""
    points = np.asarray(points, float)
    root, exits = Cluster(np.arange(len(points)), np.inf), np.zeros(len(points))
    grow(root, link_lengths(points, min_pts, metric, max_eps), min_size, exits)
    chosen = {risen(cluster, min_eps) for cluster in best_below(root, selection)}
    chosen = [
        one for one in chosen if not any(set(one.members) < set(other.members) for other in chosen)
    ]
    keys = sort_keys(points, metric)
    labels = np.full(len(points), -1)
    strengths = np.zeros(len(points))
    chosen.sort(key=lambda cluster: min(keys[member] for member in cluster.members))
    for label, cluster in enumerate(chosen):
        labels[cluster.members] = label
        for member in cluster.members:
            is_early = exits[member] > cluster.death
            strengths[member] = cluster.death / exits[member] if is_early else 1
    return labels, strengths, [min(cluster.birth, max_eps) for cluster in chosen]
