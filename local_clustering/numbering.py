"""Numbers a slab's clusters in the lexicographic order of their smallest core points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays.disjoint_sets import Parents
from .arrays.order import lexicographic_order, precedes
from .machine.compiled import as_index, compiled
from .slab import NOISE


class LocalNumbering(NamedTuple):
    components: NDArray[np.int32]  # by point; NOISE unless it is core
    numbers: NDArray[np.int64]  # by component
    smallest: NDArray[np.float64]  # by number: the smallest core point


def number_components(
    columns: NDArray[np.float64], is_core: NDArray[np.bool_], parents: Parents
) -> LocalNumbering:
    """`columns` is by axis and point. To save memory, the components overwrite `parents`."""
    firsts = np.empty(len(is_core), np.int32)
    count = _find_components(columns, is_core, parents, firsts)
    smallest = columns.T[firsts[:count]]
    order = lexicographic_order(smallest)
    numbers = np.empty(count, np.int64)
    numbers[order] = np.arange(count)
    return LocalNumbering(parents, numbers, smallest.take(order, axis=0))


@compiled
def _find_components(columns: NDArray, is_core: NDArray, parents: NDArray, firsts: NDArray) -> int:
    """One pass is enough, because a parent always comes before its children."""
    count = 0
    for point in range(len(is_core)):
        if not is_core[point]:
            parents[point] = NOISE
        elif parents[point] == point:
            parents[point], firsts[count] = count, point
            count += 1
        else:
            component = parents[point] = parents[np.uintp(parents[point])]
            if precedes(columns, point, as_index(firsts[np.uintp(component)])):
                firsts[component] = point
    return count
