"""From points to their spanning forest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.building import build_tree
from ..index.norms import SQUARES, Norm, reduced_limit, true_distances
from ..index.tree import in_tree_order
from ..machine.lanes import WIDTH
from .core_distances import find_core_distances
from .spanning import Links, spanning_forest


class Forest(NamedTuple):
    """The points are in the order of the tree, which keeps each part of the forest together."""

    rows: NDArray[np.uint32]  # by position
    cores: NDArray[np.float64]  # reduced
    links: Links  # by length


@dataclass(frozen=True)
class Linking:
    """How points are linked."""

    norm: Norm
    min_pts: int
    min_size: int
    max_eps: float
    # Stabilities are in the user's unit, which grows with the distance between embedded points.
    users_distance: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    core_factor: float = 1  # for the core distances

    def forest(
        self, points: NDArray, copies: NDArray, threads: int, owned: NDArray[np.bool_] | None = None
    ) -> Forest:
        """For distinct points. All count as neighbours, but only the owned ones are linked."""
        tree = build_tree(points, self.norm, threads)
        copies = copies.take(tree.rows)
        cores = find_core_distances(tree, copies, self.min_pts, self._limit, threads)
        cores *= self.core_factor ** (2 if self.norm.kind == SQUARES else 1)
        linked = cores if owned is None else np.where(in_tree_order(tree, owned), cores, np.inf)
        links = spanning_forest(tree, linked, self._limit, threads)
        # The copies of a point are linked with each other by its core distance.
        heaps = np.flatnonzero((copies >= self.min_size) & (linked[:-WIDTH] < np.inf))
        ends = np.concatenate([links.ends, np.column_stack([heaps, heaps]).astype(np.int32)])
        lengths = self.in_users_unit(np.concatenate([links.lengths, cores[heaps]]))
        return Forest(tree.rows, cores[:-WIDTH], Links(ends, lengths).by_length())

    def links_between(self, points: NDArray, cores: NDArray, owners: NDArray[np.integer]) -> Links:
        """With each owner's own forest, these span all the points. Their ends are rows."""
        tree = build_tree(points, self.norm, 1)
        links = spanning_forest(tree, in_tree_order(tree, cores), self._limit, 1)
        ends = tree.rows[links.ends].astype(np.int32)
        is_crossing = owners[ends[:, 0]] != owners[ends[:, 1]]
        return Links(ends[is_crossing], self.in_users_unit(links.lengths[is_crossing]))

    @property
    def _limit(self) -> float:
        return float(reduced_limit(self.norm, self.max_eps))

    def in_users_unit(self, reduced: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.users_distance(true_distances(self.norm, reduced))
