"""Points that stay as they are stored, perhaps in float32 or float16, until they are measured."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from ..machine.compiled import OPTIONS, inlined
from ..machine.lanes import element


class Stored(NamedTuple):
    """A point is its groups, then its values over the scale and its two divisors, then its time."""

    values: NDArray  # by row, contiguous; float16 as its bits, which numba has no type for
    first: int  # the values are the columns from this one on
    dimensions: int
    scale: NDArray[np.float64]  # by axis, or empty
    divisors: NDArray[np.float64]  # row, 2; or no rows
    groups: NDArray[np.float64]  # row, axis
    times: NDArray[np.float64]  # row, 0 or 1


@dataclass(frozen=True)
class Vectors:
    """To NumPy code it looks like the matrix of the points, as far as taking rows goes."""

    stored: Stored

    @classmethod
    def of(
        cls,
        values: NDArray,
        place: slice = slice(None),
        scale: Any = (),
        divisors: NDArray | None = None,
        groups: NDArray | None = None,
        times: NDArray | None = None,
    ) -> Vectors:
        """`place` are the columns of `values` to use."""
        values, (first, stop, _) = np.ascontiguousarray(values), place.indices(values.shape[1])
        values, nothing = (
            values.view(np.uint16) if values.dtype == np.float16 else values,
            values[:, :0],
        )
        more = (
            np.empty((0, 2)) if divisors is None else divisors,
            *(nothing if each is None else each for each in (groups, times)),
        )
        return cls(
            Stored(
                values,
                first,
                stop - first,
                np.array(scale, float),
                *(np.array(each, float, order="C") for each in more),
            )
        )

    @classmethod
    def of_points(cls, points: Points, group_axes: int, has_time: bool) -> Vectors:
        if isinstance(points, Vectors):
            return points
        stop = points.shape[1] - has_time
        return cls.of(
            points, slice(group_axes, stop), groups=points[:, :group_axes], times=points[:, stop:]
        )

    def __len__(self) -> int:
        return len(self.stored.values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.stored.groups.shape[
            1
        ] + self.stored.dimensions + self.stored.times.shape[1]

    def __getitem__(self, rows: NDArray | slice) -> NDArray[np.float64]:
        stored, places = self.stored, self.places(rows)
        if places.shape[1] == self.shape[1]:
            return places
        return np.hstack([stored.groups[rows], places, stored.times[rows]])

    def places(self, rows: NDArray[np.integer] | slice) -> NDArray[np.float64]:
        """Without the groups and the time, in a new array."""
        stored = self.stored
        values = stored.values[rows, stored.first : stored.first + stored.dimensions]
        places = (values.view(np.float16) if values.dtype == np.uint16 else values).astype(
            np.float64
        )
        if len(stored.scale):
            places /= stored.scale
        if len(stored.divisors):
            places /= stored.divisors[rows, :1]
            places /= stored.divisors[rows, 1:]
        places += 0.0  # turns -0.0 into 0.0
        return places


type Points = NDArray[np.float64] | Vectors


def by_axis(points: Points) -> Any:
    """As `coordinate` takes them."""
    return points.stored if isinstance(points, Vectors) else points.T


@inlined
def value_at(stored: Stored, row: int, axis: int) -> float:
    """What `places` gives."""
    value = element(stored.values, row * stored.values.shape[1] + stored.first + axis)
    if len(stored.scale):
        value /= stored.scale[axis]
    if len(stored.divisors):
        value = value / stored.divisors[row, 0] / stored.divisors[row, 1]
    return value


def coordinate(columns: Any, axis: int, point: int) -> float:
    """In compiled code, for a matrix by axis and point or for `Stored` vectors."""
    raise NotImplementedError


def axis_count(columns: Any) -> int:
    raise NotImplementedError


@overload(coordinate, jit_options=OPTIONS, strict=False)
def _coordinate(columns: Any, axis: Any, point: Any) -> Any:
    def of_vectors(columns: Stored, axis: int, point: int) -> float:
        place = axis - columns.groups.shape[1]
        if place < 0:
            return columns.groups[point, axis]
        return (
            value_at(columns, point, place)
            if place < columns.dimensions
            else columns.times[point, 0]
        )

    if isinstance(columns, types.Array):
        return lambda columns, axis, point: columns[axis, point]
    return of_vectors


@overload(axis_count, jit_options=OPTIONS, strict=False)
def _axis_count(columns: Any) -> Any:
    if isinstance(columns, types.Array):
        return lambda columns: len(columns)
    return lambda columns: columns.groups.shape[1] + columns.dimensions + columns.times.shape[1]
