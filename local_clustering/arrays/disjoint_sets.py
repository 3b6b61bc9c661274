"""Union-find that threads share without locks. A set's root is its smallest member."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import compiled, inlined
from ..machine.lanes import WIDTH, compare_and_swap

Parents = NDArray[np.int32]


def singletons(count: int) -> Parents:
    """Padded, so that a leaf can load its parents as one vector."""
    return np.arange(count + WIDTH, dtype=np.int32)


@inlined
def find(parents: Parents, member: int) -> int:
    # Only roots are ever linked, so shortening a path cannot undo another thread's union.
    while parents[np.uintp(member)] != member:
        parent = parents[np.uintp(member)]
        grandparent = parents[np.uintp(parent)]
        if grandparent != parent:
            parents[np.uintp(member)] = grandparent
        member = grandparent
    return member


@inlined
def union(parents: Parents, one: int, other: int) -> None:
    while True:
        one, other = find(parents, one), find(parents, other)
        if one < other:
            one, other = other, one
        if one == other or compare_and_swap(parents, one, one, other):
            return


@compiled
def union_pairs(parents: Parents, ones: NDArray[np.intp], others: NDArray[np.intp]) -> None:
    for index in range(len(ones)):
        union(parents, ones[index], others[index])
