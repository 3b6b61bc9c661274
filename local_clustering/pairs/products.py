"""Proposes the pairs that may lie within one unit of each other, by matrix products in float32.

With h(a) = (a.a - 1/2) / 2, a pair is within one unit if a.b >= h(a) + h(b). Each h is lowered by
the most that the arithmetic can round, so no neighbour is missed.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled
from ..machine.lanes import WIDTH, exceeding, first_lanes, lowest_lane, without_lowest

Pairs = NDArray[np.int32]  # pair, end
Positions = slice | NDArray[np.intp]


class Proposer(Protocol):
    """It holds the projected points, by position. Each thread has its own."""

    def pairs(self, ones: Positions, others: Positions, is_diagonal: bool) -> Iterator[Pairs]:
        """Each end is a place among those positions. On the diagonal each pair comes once."""


def lowered_halves(lengths: NDArray, rounding: float, limit: float = 1) -> NDArray:
    """From the squared lengths, and the squared limit. `rounding` is relative to both."""
    return (lengths * (1 - rounding) - limit / 2 * (1 + rounding)) / 2


def single_halves(factors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Padded. A sum of d products is off by less than d / 2^24 of the two lengths' product."""
    lengths = np.einsum("ij,ij->i", factors, factors)
    halves = lowered_halves(lengths, (factors.shape[1] + 32) * 2.0**-21)
    return np.concatenate([halves, np.zeros(WIDTH)]).astype(np.float32)


class CpuProposer:
    TILE = 512

    def __init__(self, factors: NDArray[np.float32], halves: NDArray[np.float32]) -> None:
        self._factors, self._halves = factors, halves
        self._products = np.empty(self.TILE**2 + WIDTH, np.float32)
        self._columns = np.zeros(self.TILE + WIDTH, np.float32)
        self._pairs = np.empty((self.TILE**2, 2), np.int32)

    def pairs(self, ones: Positions, others: Positions, is_diagonal: bool) -> Iterator[Pairs]:
        left, right = self._factors[ones], self._factors[others]
        products = self._products[: len(left) * len(right)].reshape(len(left), len(right))
        np.matmul(left, right.T, out=products)
        self._columns[: len(right)] = self._halves[others]
        count = _list_pairs(products, self._halves[ones], self._columns, is_diagonal, self._pairs)
        if count:
            yield self._pairs[:count]


@compiled
def _list_pairs(
    products: NDArray, rows: NDArray, columns: NDArray, is_diagonal: bool, pairs: Pairs
) -> int:
    count, width = 0, products.shape[1]
    for row in range(len(products)):
        stop = row if is_diagonal else width
        for start in range(0, stop, WIDTH):
            found = exceeding(products, row * width + start, columns, start, rows[row])
            found = found and found & first_lanes(stop - start)
            while found:
                pairs[count, 0], pairs[count, 1] = row, start + lowest_lane(found)
                count, found = count + 1, without_lowest(found)
    return count
