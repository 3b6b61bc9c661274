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
    """It holds the projected points, and their rows, by position. Each thread has its own."""

    def pairs(self, ones: Positions, others: Positions, is_diagonal: bool) -> Iterator[Pairs]:
        """Of rows, and valid until the next call. On the diagonal each pair comes once."""


def lowered_halves(lengths: NDArray, rounding: float, limit: float = 1) -> NDArray:
    """From the squared lengths, and the squared limit. `rounding` is relative to both."""
    return (lengths * (1 - rounding) - limit / 2 * (1 + rounding)) / 2


def single_halves(factors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Padded. A sum of d products is off by less than d / 2^24 of the two lengths' product."""
    lengths = np.einsum("ij,ij->i", factors, factors)
    halves = lowered_halves(lengths, (factors.shape[1] + 32) * 2.0**-21)
    return np.concatenate([halves, np.zeros(WIDTH)]).astype(np.float32)


class CpuProposer:
    TILE = 640

    def __init__(
        self, factors: NDArray[np.float32], halves: NDArray[np.float32], rows: NDArray
    ) -> None:
        self._factors, self._halves, self._rows = factors, halves, rows
        self._products = np.empty(self.TILE**2 + WIDTH, np.float32)
        self._pairs = np.empty((self.TILE**2, 2), np.int32)

    def pairs(self, ones: Positions, others: Positions, is_diagonal: bool) -> Iterator[Pairs]:
        left, right = self._factors[ones], self._factors[others]
        products = self._products[: len(left) * len(right)].reshape(len(left), len(right))
        np.matmul(left, right.T, out=products)
        # A slice is padded by what follows it.
        padded = others if isinstance(others, slice) else np.append(others, np.zeros(WIDTH, int))
        halves = (self._halves[ones], self._halves[padded])
        rows = (self._rows[ones], self._rows[others])
        if count := _list_pairs(products, halves, rows, is_diagonal, self._pairs):
            yield self._pairs[:count]


@compiled
def _list_pairs(
    products: NDArray, halves: tuple, rows: tuple, is_diagonal: bool, pairs: Pairs
) -> int:
    """`halves` and `rows` each have an array for the ones, and an array for the others."""
    count, width = 0, products.shape[1]
    for one in range(len(products)):
        stop = one if is_diagonal else width
        for start in range(0, stop, WIDTH):
            found = exceeding(products, one * width + start, halves[1], start, halves[0][one])
            found = found and found & first_lanes(stop - start)
            while found:
                pairs[count, 0], pairs[count, 1] = rows[0][one], rows[1][start + lowest_lane(found)]
                count, found = count + 1, without_lowest(found)
    return count
