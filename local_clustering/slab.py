"""What every kernel is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays.disjoint_sets import Parents
from .arrays.vectors import Points, Vectors
from .index.building import build_tree
from .index.near_nodes import NearNodes
from .index.norms import EUCLIDEAN, Norm, reduced_limit
from .index.search import Masks, masks_of
from .index.tree import Tree, in_tree_order
from .pairs.gpu import Gpu

NOISE = -1
MAX_POINTS = 2**31 - 64


@dataclass(frozen=True)
class Slab:
    """One or more points to cluster together. The arrays are by row."""

    points: Points
    eps: float
    min_pts: float
    norm: Norm = EUCLIDEAN
    weights: NDArray[np.float64] | None = None  # whole numbers
    owned: NDArray[np.bool_] | None = None  # the others are overlap; None if all are owned
    owner_eps: NDArray[np.float64] | None = None  # None if all have this slab's Eps
    group_axes: int = 0  # leading axes that only keep groups apart
    threads: int = 1
    gpu: Gpu | None = None
    # The result at a larger Eps. What is not core there is not here, and its noise is noise here.
    wider: LocalClusters | None = None

    def __post_init__(self) -> None:
        # Compiled code checks no bounds.
        for name in ("weights", "owned", "owner_eps"):
            if (values := getattr(self, name)) is not None and len(values) != len(self.points):
                raise ValueError(f"{name} has {len(values)} values for {len(self.points)} points.")

    def with_eps(self, eps: float, wider: LocalClusters | None = None) -> Slab:
        """It shares this slab's tree, if that has been built."""
        other = replace(self, eps=eps, wider=wider)
        shared = ("tree", "vectors", "weights_by_position")
        vars(other).update({name: value for name, value in vars(self).items() if name in shared})
        return other

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.points[:], self.norm, self.threads)

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors.of_points(self.points, self.group_axes, bool(self.norm.within))

    @property
    def dimensions(self) -> int:
        """Without the groups and the time."""
        return self.points.shape[1] - self.group_axes - bool(self.norm.within)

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
        """By position. A point whose owner has another Eps is a neighbour here, but never core."""
        if self.wider:
            return self.wider.is_core[self.tree.rows]
        if self.owner_eps is None:
            return np.ones(len(self.points), np.bool_)
        return self.owner_eps[self.tree.rows] == self.eps

    def may_be_border(self, is_core: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """By position."""
        if self.wider:
            return ~is_core & (self.wider.labels != NOISE)[self.tree.rows]
        return ~is_core

    @cached_property
    def candidates(self) -> Masks:
        return masks_of(self.tree, self.may_be_core)


class Cores(NamedTuple):
    """The core points and components that a kernel found, by position in the slab's tree.

    The flags must be right for owned points. In the overlap a kernel may miss a core point, but
    must not mark any other point as core.
    """

    is_core: NDArray[np.bool_]
    parents: Parents
    accepts_borders: NDArray[np.bool_]  # the core points that a border point may join
    queries: int = 0  # range queries that listed a neighbourhood
    near_nodes: NearNodes = NearNodes.none()


class Borders(NamedTuple):
    rows: NDArray[np.integer]
    cores: NDArray[np.integer]  # the row of the nearest core point
    distances: NDArray[np.float64]  # as in `Nearest`


class LocalClusters(NamedTuple):
    """A slab's clusters, numbered in the lexicographic order of their smallest core points."""

    labels: NDArray[np.int64]
    is_core: NDArray[np.bool_]
    firsts: NDArray[np.integer]  # by cluster: the row of its smallest core point
    borders: Callable[[], Borders]  # only the merge needs them
    # (row, cluster) for each cluster within Eps of a border point in the overlap. The point's owner
    # may find that it is core, and then all those clusters merge.
    contacts: NDArray[np.int64]
    queries: int


@dataclass(frozen=True)
class Kernel:
    connect: Callable[[Slab], Cores]
    overlap: float = 1  # how far a slab must see past its cuts, in Eps
    is_exact: bool = False
    max_dimensions: int | None = None
