"""Numbers a slab's clusters in the lexicographic order of their smallest core points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays.disjoint_sets import Parents
from .arrays.order import lexicographic_order, precedes
from .arrays.vectors import Points, by_axis
from .machine.compiled import as_index, compiled
from .slab import NOISE


class LocalNumbering(NamedTuple):
    components: NDArray[np.int32]  # by point; NOISE unless it is core
    numbers: NDArray[np.int64]  # by component
    firsts: NDArray[np.int32]  # by number: the smallest core point


def number_components(
    points: Points, is_core: NDArray[np.bool_], parents: Parents
) -> LocalNumbering:
    """To save memory, the components overwrite `parents`."""
    firsts = np.empty(len(is_core), np.int32)
    count = _find_components(by_axis(points), is_core, parents, firsts)
    order = lexicographic_order(points, firsts[:count])
    numbers = np.empty(count, np.int64)
    numbers[order] = np.arange(count)
    return LocalNumbering(parents, numbers, firsts.take(order))


@compiled
def _find_components(columns: Any, is_core: NDArray, parents: NDArray, firsts: NDArray) -> int:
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
