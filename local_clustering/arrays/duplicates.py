"""Finds identical rows, so that a heap of copies can travel as one weighted point."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled, inlined

_EMPTY = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(rows: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The first of each distinct row, and for each row its place among those.

    Rows hold 8-byte values, which are compared bit for bit.
    """
    bits = np.ascontiguousarray(rows).view(np.uint64)
    table = np.full(2 << len(bits).bit_length(), _EMPTY, np.int32)
    firsts, places = np.empty(len(bits), np.int32), np.empty(len(bits), np.int32)
    return firsts[: _fill(bits, table, firsts, places)], places


@compiled
def _fill(bits: NDArray, table: NDArray, firsts: NDArray, places: NDArray) -> int:
    # Hashing in a loop of its own lets the probes below overlap their cache misses.
    for row in range(len(bits)):
        places[row] = _hash(bits, row) & np.uint64(len(table) - 1)
    count = 0
    for row in range(len(bits)):
        slot = places[row]
        while table[slot] != _EMPTY and not _equal(bits, firsts[table[slot]], row):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == _EMPTY:
            table[slot], firsts[count] = count, row
            count += 1
        places[row] = table[slot]
    return count


@inlined
def _hash(bits: NDArray, row: int) -> np.uint64:
    mixed = np.uint64(0)
    for column in range(bits.shape[1]):
        mixed ^= bits[row, column]
        mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN_RATIO
    return mixed >> np.uint64(32)


@inlined
def _equal(bits: NDArray, one: int, other: int) -> bool:
    column = 0
    while column < bits.shape[1] and bits[one, column] == bits[other, column]:
        column += 1
    return column == bits.shape[1]
