"""The cells that a cluster's rows occupy, on a grid of the cluster's own.

A grid begins near one of the cluster's points. Cells double in size with their distance from
there, so no task needs to know how far the cluster extends. In the end all the cells of a cluster
are made as large as its largest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...local_clustering.machine.compiled import as_index, compiled, inlined
from ..plane import Plane

CELLS_PER_EPS = 4
# A cell is one number: its cluster, how often its size was doubled, its column, and its row.
CLUSTER_SHIFT, _LEVEL_SHIFT, _COLUMN_SHIFT = 32, 16, 8
_BYTE, _MIDDLE = 255, 128
_REACH = 64  # in cells from the grid's origin
_MOST_DEGREES = 20

Cells = NDArray[np.int64]


class Grids(NamedTuple):
    """By cluster, across and up."""

    origins: NDArray[np.float64]
    steps: NDArray[np.float64]  # the size of the smallest cells
    is_globe: bool

    @classmethod
    def near(cls, places: NDArray, eps: NDArray, plane: Plane) -> Grids:
        """The origins are rounded, so that an outline gives no row away."""
        reach = eps[:, None] * plane.units * (2**0.5 if plane.space.metric == "chebyshev" else 1)
        steps = np.maximum(reach / CELLS_PER_EPS, 1024 * np.spacing(np.abs(places)))
        if plane.is_globe:
            narrowing = np.cos(np.radians(np.round(places[:, 1] / steps[:, 1]) * steps[:, 1]))
            steps[:, 0] /= np.maximum(np.abs(narrowing), 1e-12)
            steps = np.minimum(steps, _MOST_DEGREES)
        return cls(np.round(places / steps) * steps, steps, plane.is_globe)

    def cells_of(self, places: NDArray[np.float64], clusters: NDArray[np.intp]) -> Cells:
        """Places whose cluster is -1 are left out."""
        cells = np.empty(len(places), np.int64)
        return cells[: _find_cells(self, places, clusters, cells)]


class Unpacked(NamedTuple):
    clusters: NDArray[np.int64]
    levels: NDArray[np.int64]
    columns: NDArray[np.int64]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, cells: Cells) -> Unpacked:
        columns, rows = (cells >> _COLUMN_SHIFT & _BYTE) - _MIDDLE, (cells & _BYTE) - _MIDDLE
        return cls(cells >> CLUSTER_SHIFT, cells >> _LEVEL_SHIFT & _BYTE, columns, rows)


def distinct(parts: list[Cells], doublings: int = 0) -> Cells:
    """In order, and each as large as the largest of its cluster, or larger by `doublings`."""
    cells = np.concatenate(parts)
    levels = np.zeros((int(cells.max(initial=0)) >> CLUSTER_SHIFT) + 1, np.int8)
    _enlarge(cells, levels, doublings)
    cells.sort()
    return cells[np.diff(cells, prepend=-1) != 0]


@compiled
def _find_cells(grids: Grids, places: NDArray, clusters: NDArray, cells: Cells) -> int:
    count = 0
    for point, cluster in enumerate(clusters):
        if cluster < 0:
            continue
        across = places[point, 0] - grids.origins[cluster, 0]
        if grids.is_globe:
            across -= 360 * np.rint(across / 360)
        column = int(np.floor(across / grids.steps[cluster, 0]))
        row = int(
            np.floor((places[point, 1] - grids.origins[cluster, 1]) / grids.steps[cluster, 1])
        )
        farthest, level = max(column, ~column, row, ~row), 0
        while farthest >> level >= _REACH:
            level += 1
        cells[count] = _packed(cluster, level, column >> level, row >> level)
        count += 1
    return count


@compiled
def _enlarge(cells: Cells, levels: NDArray, doublings: int) -> None:
    for cell in cells:
        cluster = np.uintp(cell >> CLUSTER_SHIFT)
        levels[cluster] = max(levels[cluster], (cell >> _LEVEL_SHIFT & _BYTE) + doublings)
    for index, cell in enumerate(cells):
        level = as_index(levels[np.uintp(cell >> CLUSTER_SHIFT)])
        more = level - (cell >> _LEVEL_SHIFT & _BYTE)
        column, row = (cell >> _COLUMN_SHIFT & _BYTE) - _MIDDLE, (cell & _BYTE) - _MIDDLE
        cells[index] = _packed(cell >> CLUSTER_SHIFT, level, column >> more, row >> more)


@inlined
def _packed(cluster: int, level: int, column: int, row: int) -> int:
    place = (column + _MIDDLE) << _COLUMN_SHIFT | (row + _MIDDLE)
    return cluster << CLUSTER_SHIFT | level << _LEVEL_SHIFT | place
