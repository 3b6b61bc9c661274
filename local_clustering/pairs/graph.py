"""Counts neighbours and joins core points, as pairs arrive from any number of threads.

A pair of core points is joined and forgotten. Any other pair of neighbours is counted and kept, and
a point has fewer than MinPts of those, since it then becomes core.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons, union
from ..arrays.vectors import Stored
from ..index.norms import Norm
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import atomic_add
from ..slab import Slab
from .distances import are_neighbours
from .products import Pairs

_NEVER, _NO_SET = 2**62, -1


class _State(NamedTuple):
    stored: Stored
    norm: Norm
    limit: float
    weights: NDArray[np.int64]
    needed: NDArray[np.int64]  # the weight that a point lacks to be core
    parents: Parents


class CoreGraph:
    def __init__(self, slab: Slab, most_kept: float = np.inf) -> None:
        count = len(slab.points)
        given = np.ones(count) if slab.weights is None else slab.weights
        weights = np.minimum(given, slab.min_pts).astype(np.int64)
        needed = int(slab.min_pts) - weights
        if slab.owner_eps is not None:
            needed[slab.owner_eps != slab.eps] = _NEVER
        self._state = _State(
            slab.vectors.stored, slab.norm, slab.limit, weights, needed, singletons(count)
        )
        self._kept, self._room = [np.empty((0, 2), np.int32)], most_kept
        self._has_dropped_pairs = False

    @property
    def is_core(self) -> NDArray[np.bool_]:
        return self._state.needed <= 0

    @property
    def parents(self) -> Parents:
        return self._state.parents

    def consume(self, pairs: Pairs, are_measured: bool = False) -> None:
        count = _take_pairs(self._state, pairs, are_measured)
        self._room -= count  # only roughly, with several threads
        if count and self._room >= 0:
            self._kept.append(pairs[:count].copy())
        elif count:
            self._has_dropped_pairs = True

    def settled(self, ones: NDArray, others: NDArray) -> tuple[NDArray, NDArray] | None:
        """The core points of the set that most of the others are in."""
        flags = np.empty(len(ones), np.bool_), np.empty(len(others), np.bool_)
        return flags if _flag_common_set(self._state, ones, others, *flags) else None

    def add_cores(self, rows: NDArray[np.integer]) -> None:
        self._state.needed[rows] = 0

    def finish_counting(self) -> list[Pairs] | None:
        """The pairs that were kept, or None if they were too many and must be found again."""
        self._state.weights[:] = 0
        kept, self._kept = self._kept, []
        return None if self._has_dropped_pairs else kept

    def join(self, pairs: Pairs, are_measured: bool) -> Pairs:
        """After the counting: joins the core points, and returns the other neighbours."""
        return pairs[: _take_pairs(self._state, pairs, are_measured)]

    def forest(self) -> Pairs:
        """Pairs that join all that is joined here."""
        parents = self.parents[: len(self._state.needed)]
        children = np.flatnonzero(parents != np.arange(len(parents))).astype(np.int32)
        return np.column_stack([children, parents[children]])


@compiled
def _take_pairs(state: _State, pairs: Pairs, are_measured: bool) -> int:
    """Moves the pairs to keep to the front, and counts them."""
    count, needed, parents = 0, state.needed, state.parents
    for pair in range(len(pairs)):
        one, other = as_index(pairs[pair, 0]), as_index(pairs[pair, 1])
        are_core = needed[one] <= 0 and needed[other] <= 0
        if are_core and find(parents, one) == find(parents, other):
            continue
        if not (are_measured or are_neighbours(state.stored, state.norm, one, other, state.limit)):
            continue
        if are_core:
            union(parents, one, other)
            continue
        _add_weight(state, one, other)
        _add_weight(state, other, one)
        pairs[count, 0], pairs[count, 1] = one, other
        count += 1
    return count


@inlined
def _add_weight(state: _State, point: int, neighbour: int) -> None:
    if 0 < state.needed[point] < _NEVER:
        atomic_add(state.needed, point, -state.weights[neighbour])


@compiled
def _flag_common_set(
    state: _State, ones: NDArray, others: NDArray, flags: NDArray, other_flags: NDArray
) -> bool:
    """False if no set has many of the others. A vote among a few of them finds one that has."""
    common, lead = as_index(_NO_SET), 0
    for point in others[:: len(others) // 32 + 1]:
        root = _set_of(state, as_index(point))
        if root != _NO_SET:
            common = common if lead else root
            lead += 1 if root == common else -1
    if lead < 4:
        return False
    for place, point in enumerate(ones):
        flags[place] = _set_of(state, as_index(point)) == common
    for place, point in enumerate(others):
        other_flags[place] = _set_of(state, as_index(point)) == common
    return True


@inlined
def _set_of(state: _State, point: int) -> int:
    return find(state.parents, point) if state.needed[point] <= 0 else _NO_SET
