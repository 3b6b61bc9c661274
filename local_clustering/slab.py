"""What every kernel is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays.disjoint_sets import Parents
from .index.norms import EUCLIDEAN, reduced_limit
from .index.search import Masks, masks_of
from .index.tree import Tree, build_tree, in_tree_order

NOISE = -1
MAX_POINTS = 2**31 - 64


@dataclass(frozen=True)
class Slab:
    """One or more points to cluster together. The arrays are by row."""

    points: NDArray[np.float64]
    eps: float
    min_pts: float
    norm: int = EUCLIDEAN
    weights: NDArray[np.float64] | None = None  # whole numbers
    owned: NDArray[np.bool_] | None = None  # the others are overlap; None if all are owned
    owner_eps: NDArray[np.float64] | None = None  # None if all have this slab's Eps
    group_axes: int = 0  # leading axes that only keep groups apart
    threads: int = 1

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.points, self.norm, self.threads)

    @cached_property
    def limit(self) -> float:
        return float(reduced_limit(self.norm, self.eps))

    @cached_property
    def limits(self) -> NDArray[np.float64]:
        """Reduced; by row, or one for all. Two points link only within the smaller Eps."""
        eps = [self.eps] if self.owner_eps is None else np.minimum(self.owner_eps, self.eps)
        return reduced_limit(self.norm, eps)

    @cached_property
    def weights_by_position(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else in_tree_order(self.tree, self.weights)

    @cached_property
    def may_be_core(self) -> NDArray[np.bool_]:
        """By position. A point with another Eps counts as a neighbour, but its owner judges it."""
        if self.owner_eps is None:
            return np.ones(len(self.points), np.bool_)
        return self.owner_eps[self.tree.rows] == self.eps

    @cached_property
    def candidates(self) -> Masks:
        return masks_of(self.tree, self.may_be_core)


class Cores(NamedTuple):
    """A kernel's verdict, by position in the slab's tree.

    It must be final for owned points. In the overlap a kernel may miss core points, but never
    invent one.
    """

    is_core: NDArray[np.bool_]
    parents: Parents
    anchors: NDArray[np.bool_]  # the core points that other points may join
    queries: int = 0  # range queries that listed a neighbourhood


class Borders(NamedTuple):
    rows: NDArray[np.integer]
    cores: NDArray[np.integer]  # the row of the nearest core point
    distances: NDArray[np.float64]  # reduced


class LocalClusters(NamedTuple):
    """A slab's clusters, numbered in the lexicographic order of their smallest core points."""

    labels: NDArray[np.int64]
    is_core: NDArray[np.bool_]
    smallest: NDArray[np.float64]  # by cluster
    borders: Borders
    contacts: NDArray[np.int64]  # (row, cluster): each cluster in reach of an overlap border point
    queries: int


@dataclass(frozen=True)
class Kernel:
    connect: Callable[[Slab], Cores]
    overlap: float = 1  # how far a slab must see past its cuts, in Eps
    is_exact: bool = False
    max_dimensions: int | None = None
