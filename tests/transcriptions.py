"""The papers' kernels, step by step and slowly, as docs/kernels.md words them."""

from collections import defaultdict

import numpy as np

from . import oracle


class Scene:
    def __init__(self, points, eps, min_pts):
        self.points, self.eps, self.min_pts = points, eps, min_pts
        self.keys = list(map(tuple, points))
        self.distances = oracle.distance_matrix(points)
        self.near = self.distances <= eps
        self.is_core = self.near.sum(axis=1) >= min_pts
        self.edges = np.zeros_like(self.near)

    def in_order(self, chosen):
        """One of each distinct point, smallest first."""
        distinct = {self.keys[point]: point for point in reversed(np.flatnonzero(chosen))}
        return [distinct[key] for key in sorted(distinct)]

    def join_neighbourhood(self, point):
        self.edges[point] |= self.near[point] & self.is_core

    def labels(self, anchors):
        labels = oracle.components(self.edges | self.edges.T, self.is_core, self.keys)
        return oracle.with_borders(
            labels, self.is_core, self.near & anchors, self.distances, self.keys
        )


def expand(scene, seeds_of):
    labelled, queried = np.zeros((2, len(scene.points)), bool)
    for first in scene.in_order(scene.is_core):
        frontier = set() if labelled[first] else {first}
        while frontier:
            seeds = {seed for point in frontier for seed in seeds_of(point, labelled)}
            for point in frontier:
                scene.join_neighbourhood(point)
                labelled |= scene.near[point]
                queried[point] = True
            frontier = {seed for seed in seeds if not queried[seed]}
    return scene.labels(queried)


def ring(scene):
    def seeds_of(point, labelled):
        in_ring = scene.near[point] & (scene.distances[point] >= 0.6 * scene.eps)
        return scene.in_order(in_ring & scene.is_core & ~labelled)

    return expand(scene, seeds_of)


def representatives(scene):
    def seeds_of(point, _):
        candidates = [
            other for other in scene.in_order(scene.near[point] & scene.is_core) if other != point
        ]
        chosen = []
        while candidates and len(chosen) < 2 * scene.points.shape[1]:
            sums = [
                sum(scene.distances[other, seed] for seed in chosen or [point])
                for other in candidates
            ]
            chosen.append(candidates.pop(np.argmax(sums)))
        return chosen

    return expand(scene, seeds_of)


def fdbscan(scene, settled=False):
    listed = scene.in_order(scene.is_core & ~np.array(settled))
    listed.sort(key=lambda point: -scene.near[point].sum())
    while listed:
        taken = listed[0]
        scene.join_neighbourhood(taken)
        listed = [point for point in listed if not scene.near[taken, point]]
    return scene.labels(scene.is_core)


def gfdbscan(scene):
    cells = defaultdict(list)
    for point, cell in enumerate(np.floor(scene.points / scene.eps)):
        cells[tuple(cell)].append(point)
    dense = {cell: members for cell, members in cells.items() if len(members) >= scene.min_pts}
    settled = np.zeros(len(scene.points), bool)
    for cell, members in dense.items():
        settled[members] = True
        for other, theirs in dense.items():
            if np.abs(np.subtract(cell, other)).sum() <= 1:
                scene.edges[np.ix_(members, theirs)] = True
    scene.is_core |= settled
    return fdbscan(scene, settled)
