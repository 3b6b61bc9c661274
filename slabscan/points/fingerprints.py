"""A point's fingerprint is a 64-bit hash of its group and coordinates.

That is all that its label depends on. Labels are stored under fingerprints, so a row can only ever
get a label that was found for its own coordinates. Spark computes the fingerprint of a row, and
Python that of a point, so this file repeats Spark's `xxhash64` bit for bit.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.machine.compiled import compiled, inlined

_SPARK_SEED = np.uint64(42)
_PRIME_1, _PRIME_2 = np.uint64(0x9E3779B185EBCA87), np.uint64(0xC2B2AE3D27D4EB4F)
_PRIME_3, _PRIME_4 = np.uint64(0x165667B19E3779F9), np.uint64(0x85EBCA77C2B2AE63)
_PRIME_5 = np.uint64(0x27D4EB2F165667C5)

# Sums of this many low bits fit a long, for up to 500 billion rows.
CHECKSUM_MASK = 2**24 - 1


def fingerprint_sql(columns: Sequence[str]) -> str:
    """For columns of doubles, or of arrays of them."""
    return f"xxhash64({', '.join(columns)})"


def fingerprints_of(coordinates: NDArray[np.float64]) -> NDArray[np.int64]:
    fingerprints = np.empty(len(coordinates), np.uint64)
    _hash_rows(np.ascontiguousarray(coordinates).view(np.uint64), fingerprints)
    return fingerprints.view(np.int64)


@compiled
def _hash_rows(bits: NDArray, fingerprints: NDArray) -> None:
    for row in range(len(bits)):
        state = _SPARK_SEED
        for axis in range(bits.shape[1]):
            state = _hash_long(bits[row, axis], state)
        fingerprints[row] = state


@inlined
def _hash_long(value: np.uint64, seed: np.uint64) -> np.uint64:
    state = seed + _PRIME_5 + np.uint64(8)
    state ^= _rotate_left(value * _PRIME_2, 31) * _PRIME_1
    state = _rotate_left(state, 27) * _PRIME_1 + _PRIME_4
    state = (state ^ state >> np.uint64(33)) * _PRIME_2
    state = (state ^ state >> np.uint64(29)) * _PRIME_3
    return state ^ state >> np.uint64(32)


@inlined
def _rotate_left(value: np.uint64, bits: int) -> np.uint64:
    return value << np.uint64(bits) | value >> np.uint64(64 - bits)
