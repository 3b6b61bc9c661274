"""Finds the nearest of some known core points for new points."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .arrays.vectors import Points, Vectors
from .index.borders import NOWHERE, Nearest
from .index.building import build_tree
from .index.nearest import find_nearest
from .index.norms import SQUARES, Norm, reduced_limit
from .index.search import RangeSearch, masks_of
from .pairs.gpu import Gpu
from .pairs.nearest import NearestCores
from .pairs.products import Pairs
from .pairs.search import PairSearch

# A search for the nearest narrows as it goes, which suits the tree for longer than counting does.
_MOST_TREE_DIMENSIONS = 16


@dataclass(frozen=True)
class Lookup:
    """Two points link within the smaller of their two Eps."""

    points: Points  # the new ones, and then the core points
    new: int  # how many
    eps: NDArray[np.float64]  # by point, or one for all
    norm: Norm
    group_axes: int = 0
    threads: int = 1
    gpu: Gpu | None = None

    def __post_init__(self) -> None:
        # Compiled code checks no bounds.
        if len(self.eps) not in (1, len(self.points)):
            raise ValueError(f"There are {len(self.points)} points, but {len(self.eps)} Eps.")

    def nearest_cores(self, candidates: Iterable[Pairs] | None = None) -> Nearest:
        """By new point, and counted from the first core point. `candidates` spare the search."""
        dimensions = self.points.shape[1] - self.group_axes - bool(self.norm.within)
        suits_tree = self.norm.kind != SQUARES or dimensions <= _MOST_TREE_DIMENSIONS
        if self.new in (0, len(self.points)):
            return Nearest.none(self.new)
        found = (
            self._by_tree()
            if suits_tree and isinstance(self.points, np.ndarray)
            else self._by_pairs(candidates)
        )
        cores = found.cores[: self.new]
        return Nearest(
            np.where(cores == NOWHERE, cores, cores - self.new), found.distances[: self.new]
        )

    def _by_pairs(self, candidates: Iterable[Pairs] | None) -> Nearest:
        vectors = Vectors.of_points(self.points, self.group_axes, bool(self.norm.within))
        nearest = NearestCores(vectors, self.norm, reduced_limit(self.norm, self.eps))
        if candidates is None:
            PairSearch(vectors, self.eps.max(), self.norm, self.threads, self.gpu, self.new).run(
                nearest
            )
        for pairs in candidates or ():
            nearest.consume(pairs)
        return nearest.found

    def _by_tree(self) -> Nearest:
        """A search has no limits for its targets, so there is one search for each of their Eps."""
        tree, count = build_tree(self.points[:], self.norm, self.threads), len(self.points)
        is_new, nearest = tree.rows < self.new, Nearest.none(count)
        each_eps = self.eps if len(self.eps) == 1 else self.eps[tree.rows]
        for eps in np.unique(self.eps):
            limits = reduced_limit(self.norm, np.minimum(each_eps, eps))
            search = RangeSearch(
                masks_of(tree, is_new), masks_of(tree, ~is_new & (each_eps == eps)), limits
            )
            find_nearest(tree, search, nearest, self.threads)
        found, by_row = np.flatnonzero(nearest.cores != NOWHERE), Nearest.none(count)
        by_row.cores[tree.rows[found]] = tree.rows[nearest.cores[found]]
        by_row.distances[tree.rows[found]] = nearest.distances[found]
        return by_row
