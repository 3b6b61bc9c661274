"""Finds candidate neighbours with matrix products, where there are too many dimensions for a tree.

The products are in float32, on the leading principal components, with a margin for rounding. They
can only understate a distance, so no neighbour is missed; each candidate is then measured exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..index.norms import EUCLIDEAN, Norm
from ..index.tree import build_tree
from ..machine.threads import in_shares
from .projection import project

LEAST_DIMENSIONS = 21
TILE = 512
ORDERING_AXES = 12

Pairs = NDArray[np.intp]  # two rows of indices


def suits_products(points: NDArray[np.float64], group_axes: int, norm: Norm) -> bool:
    return norm == EUCLIDEAN and points.shape[1] - group_axes >= LEAST_DIMENSIONS


class _Tiles(NamedTuple):
    """Points in an order that keeps each tile's box small."""

    rows: NDArray[np.intp]
    factors: NDArray[np.float32]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class PairSearch:
    def __init__(
        self, points: NDArray[np.float64], eps: float, group_axes: int, threads: int
    ) -> None:
        self._groups, self._threads = points[:, :group_axes], threads
        with threadpool_limits(threads, "blas"):
            projected = project(points[:, group_axes:], eps)
        # In units of the longest vector, nothing overflows a float32.
        lengths = np.einsum("ij,ij->i", projected, projected)
        unit = max(np.sqrt(lengths.max()), eps)
        self._projected, self._eps = np.divide(projected, unit, out=projected), eps / unit
        self._rounding = (projected.shape[1] + 32) * 2.0**-21
        # With h(a) = (a.a - Eps^2 / 2) / 2, a pair is within Eps if a.b - h(a) - h(b) >= 0.
        # Each h is lowered by the most that float32 can round.
        self._halves = (
            lengths / unit**2 * (1 - self._rounding) - self._eps**2 / 2 * (1 + self._rounding)
        ) / 2 - 1e-30

    def within(self, consume: Callable[[Pairs], object]) -> None:
        """Pass each pair that may be neighbours to `consume` once, from several threads."""
        tiles = self._tiles(slice(None))
        self._search(tiles, tiles, consume)

    def between(self, ones: slice, others: slice, consume: Callable[[Pairs], object]) -> None:
        """The same for two sets. No two threads ever hold the same point of the first."""
        self._search(self._tiles(ones), self._tiles(others), consume)

    def _tiles(self, part: slice) -> _Tiles:
        places = np.hstack([self._groups[part], self._projected[part, :ORDERING_AXES]])
        order = build_tree(places, EUCLIDEAN, self._threads).rows
        rows, starts = np.arange(len(self._projected))[part][order], np.arange(0, len(order), TILE)
        factors = np.empty((len(rows), self._projected.shape[1] + 2), np.float32)
        factors[:, :-2] = self._projected[rows]
        factors[:, -2], factors[:, -1] = self._halves[rows], -1
        return _Tiles(
            rows,
            factors,
            *(bound.reduceat(places[order], starts) for bound in (np.minimum, np.maximum)),
        )

    def _search(self, ones: _Tiles, others: _Tiles, consume: Callable[[Pairs], object]) -> None:
        def search_from(share: slice) -> None:
            for tile in range(share.start, share.stop):
                factors = ones.factors[tile * TILE : (tile + 1) * TILE].copy()
                # (a, -1, h(a)) times (b, h(b), -1) is a.b - h(a) - h(b).
                factors[:, -2:] = factors[:, :-3:-1]
                for other in self._tiles_near(ones, tile, others):
                    products = factors @ others.factors[other * TILE : (other + 1) * TILE].T
                    one, another = np.divmod(np.flatnonzero(products >= 0), products.shape[1])
                    wanted = another < one if ones is others and other == tile else slice(None)
                    if len(one):
                        consume(
                            np.array(
                                [
                                    ones.rows[tile * TILE + one[wanted]],
                                    others.rows[other * TILE + another[wanted]],
                                ]
                            )
                        )

        with threadpool_limits(1, "blas"):
            in_shares(search_from, len(ones.low), self._threads)

    def _tiles_near(self, ones: _Tiles, tile: int, others: _Tiles) -> NDArray[np.intp]:
        """Nearest first, since points that are core early need fewer measurements later."""
        count = tile + 1 if ones is others else len(others.low)
        gaps = np.maximum(
            others.low[:count] - ones.high[tile], ones.low[tile] - others.high[:count]
        )
        distances = np.linalg.norm(np.maximum(gaps, 0), axis=1)
        near = np.flatnonzero(distances <= self._eps * (1 + self._rounding) + self._rounding)[::-1]
        return near[np.argsort(distances[near], kind="stable")]
