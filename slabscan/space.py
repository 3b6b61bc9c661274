"""Every metric becomes a plain norm on embedded points, which is all that the kernels know."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arguments import LARGEST_NUMBER
from .errors import InputError
from .geography import not_degrees
from .local_clustering.arrays.sphere import place_on_sphere
from .local_clustering.arrays.vectors import Vectors
from .local_clustering.index.norms import CHEBYSHEV, EUCLIDEAN, MANHATTAN, Norm
from .local_clustering.machine.threads import in_shares

EARTH_RADIUS = 6_371_008.8

# A group's hash becomes leading coordinates. This spacing puts any two groups out of each other's
# reach, so planning, clustering and merging need no notion of a group.
GROUP_SPACING = 2.0**400
GROUP_AXES = 2
# An Eps that reaches every point of a group, and not the next group even if it is doubled.
ANY_DISTANCE = GROUP_SPACING / 8

_LARGEST_TIME_FACTOR = 2.0**100
_WEIGHT_BITS = 40
_CACHED_VALUES, _SHORT_ROW = 1 << 15, 8


@dataclass(frozen=True)
class TimeAxis:
    """The last axis, on which neighbours may be at most `within` apart."""

    name: str
    within: float
    # Times count in seconds, which as doubles would blur a tie between fractions of a second.
    in_microseconds: bool
    factor: float = 1.0  # a power of two, so that it changes no comparison

    @property
    def limit(self) -> float:
        """`within` for embedded points."""
        if self.in_microseconds:
            return max(math.floor(round(self.within * 1e6, 3)), 0.5) * self.factor
        return self.within * self.factor

    def embed(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return (np.rint(times * 1e6) if self.in_microseconds else times) * self.factor

    def reaching(self, eps: float) -> TimeAxis:
        """With its limit just below Eps, so that cuts and trees can treat all axes alike."""
        _, exponent = math.frexp(eps / replace(self, factor=1).limit * (1 - 1e-9))
        return replace(self, factor=min(2.0 ** (exponent - 1), _LARGEST_TIME_FACTOR))


@dataclass(frozen=True)
class Space:
    metric: str
    names: tuple[str, ...]  # of the coordinates as the user has them, without the time
    scale: tuple[float, ...] | None = None
    group_axes: int = 0
    radius: float = EARTH_RADIUS
    time: TimeAxis | None = None

    def __post_init__(self) -> None:
        if self.metric == "haversine" and len(self.names) < 2:
            raise InputError("Haversine needs two coordinates: latitude, then longitude.")

    @property
    def norm(self) -> Norm:
        norm = {"manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}.get(self.metric, EUCLIDEAN)
        return Norm(norm.kind, self.time.limit, self.metric == "cosine") if self.time else norm

    @property
    def unit(self) -> str:
        """That of Eps, if it is known."""
        return "m" if self.metric == "haversine" and not self.scale else ""

    @property
    def names_with_time(self) -> tuple[str, ...]:
        return (*self.names, self.time.name) if self.time else self.names

    @property
    def place(self) -> slice:
        """The axes between the groups and the time, both before and after embedding."""
        return slice(self.group_axes, -1 if self.time else None)

    def suited_to(self, eps: float) -> Space:
        """For that Eps between embedded points."""
        return replace(self, time=self.time and self.time.reaching(eps))

    @property
    def axis_names(self) -> tuple[str, ...]:
        groups, names = ("the groups",) * self.group_axes, self.names_with_time
        if self.metric == "haversine":
            return (*groups, "the globe's x", "the globe's y", "the globe's z", *names[2:])
        return (*groups, *names)

    def usable(self, coordinates: NDArray) -> NDArray[np.bool_] | None:
        """Which rows have no missing coordinate, or None if all. Refuses impossible values."""
        usable: Any = None
        extremes = float(coordinates.min(initial=0)), float(coordinates.max(initial=0))
        if not -LARGEST_NUMBER <= extremes[0] <= extremes[1] <= LARGEST_NUMBER:
            self._refuse_huge(coordinates)
            usable = ~np.isnan(coordinates).any(axis=1)
        if self.metric == "cosine":
            has_direction = _by_row(np.logical_or, coordinates[:, : len(self.names)] != 0)[:, 0]
            usable = has_direction if usable is None else usable & has_direction
            usable = None if usable.all() else usable
        return usable

    def embed(self, coordinates: NDArray[np.float64], threads: int = 1) -> NDArray[np.float64]:
        """Usable rows as points. Both begin with the group axes."""
        place = self._embed_coordinates(coordinates[:, self.place], threads)
        if not self.group_axes and not self.time:
            return place
        if np.may_share_memory(place, coordinates):
            points = coordinates.copy()  # much quicker than column by column
        else:
            points = np.empty((len(place), self.group_axes + place.shape[1] + bool(self.time)))
            points[:, self.place] = place
        points[:, : self.group_axes] = coordinates[:, : self.group_axes] * GROUP_SPACING
        if self.time:
            points[:, -1] = self.time.embed(coordinates[:, -1])
        return points

    def vectors(
        self, values: NDArray, others: NDArray[np.float64] | None = None, threads: int = 1
    ) -> Vectors:
        """What `embed` gives, without a copy in float64.

        `others` are the columns of the groups and the time, unless `values` has them.
        """
        place = self.place if others is None else slice(None)
        others = values if others is None else others
        groups = others[:, : self.group_axes]
        times = others[:, others.shape[1] - bool(self.time) :].astype(float)
        if self.metric == "haversine":
            points = self.embed(np.hstack([groups, values[:, place], times], dtype=float))
            return Vectors.of_points(points, self.group_axes, bool(self.time))
        groups = groups.astype(float) * GROUP_SPACING
        times = self.time.embed(times) if self.time else times
        vectors = Vectors.of(values, place, self.scale or (), None, groups, times)
        if self.metric != "cosine":
            return vectors
        divisors = _all_divisors(vectors, threads)
        return Vectors.of(values, place, self.scale or (), divisors, groups, times)

    def embed_eps(self, eps: float) -> float:
        """Eps as a distance between embedded points."""
        if self.metric == "cosine":
            return math.sqrt(2 * eps) if eps < 2 else 3.0
        if self._is_surface:
            half_angle = eps / self._diameter
            return self._diameter * (math.sin(half_angle) if half_angle < math.pi / 2 else 1.5)
        return eps

    def users_distance(self, distance: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.metric == "cosine":
            return distance**2 / 2
        if self._is_surface:
            return self._diameter * np.arcsin(np.minimum(distance / self._diameter, 1))
        return distance

    def coordinates(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """The places of embedded points as the user has them. Cosine forgets their length."""
        values = points[:, self.place]
        if self.metric != "haversine":
            return values * (self.scale or 1)
        x, y, z = values.T[:3]
        degrees = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T
        return np.hstack([degrees, values[:, 3:] * (self.scale[2:] if self.scale else 1)])

    def describe(self, point: NDArray[np.float64]) -> str:
        values = self.coordinates(point[None])[0]
        named = [f"{name}={value:.7g}" for name, value in zip(self.names, values, strict=True)]
        return ", ".join(named[:6]) + ", ..." * (len(named) > 6)

    @property
    def _is_surface(self) -> bool:
        return self.metric == "haversine" and len(self.names) == 2

    @property
    def _diameter(self) -> float:
        return 2 * self.radius / (self.scale[0] if self.scale else 1)

    def _embed_coordinates(
        self, coordinates: NDArray[np.float64], threads: int
    ) -> NDArray[np.float64]:
        if self.metric == "haversine":
            points = self._on_globe(coordinates, threads)
        else:
            points = coordinates if self.scale is None else coordinates / self.scale
        if self.scale is not None and np.abs(points).max(initial=0) > LARGEST_NUMBER:
            raise InputError(f"Scaled coordinates pass {LARGEST_NUMBER:g}. Use a larger scale.")
        return _unit_vectors(points) if self.metric == "cosine" else points

    def _on_globe(self, coordinates: NDArray[np.float64], threads: int) -> NDArray[np.float64]:
        points = place_on_sphere(coordinates[:, :2], self._diameter / 2, threads)
        if points is None:
            farthest = (axis[np.abs(axis).argmax()] for axis in coordinates.T[:2])
            raise not_degrees(self.names, *farthest)
        if self._is_surface:
            return points
        return np.hstack([points, coordinates[:, 2:] / (self.scale[2:] if self.scale else 1)])

    def _refuse_huge(self, coordinates: NDArray[np.float64]) -> None:
        for row, column in np.argwhere(np.abs(coordinates, dtype=float) > LARGEST_NUMBER)[:1]:
            raise InputError(
                f"Column '{self.names_with_time[column]}' holds {coordinates[row, column]:g}. "
                f"Coordinates must be finite and within {LARGEST_NUMBER:g}: correct it, or leave "
                "it empty."
            )


def whole_weights(weights: NDArray[np.float64], min_pts: int, name: str) -> NDArray[np.float64]:
    """Weights in whole units, whose sums are exact in any order.

    Rounding up lets ten weights of 0.1 reach 1, as their writer meant.
    """
    for value in weights[~((weights >= 0) & (weights < np.inf))][:1]:
        shown = "a missing value" if np.isnan(value) else f"{value:g}"
        raise InputError(
            f"Weight '{name}' holds {shown}. Weights must be finite and not negative: "
            "correct it, or drop those rows."
        )
    return np.ceil(np.minimum(weights, min_pts) * units_per_weight(min_pts))


def units_per_weight(min_pts: int) -> float:
    return 2.0 ** (_WEIGHT_BITS - int(min_pts).bit_length())


def _unit_vectors(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    vectors = np.ascontiguousarray(vectors)
    units = np.empty_like(vectors)
    for rows in _cached_shares(vectors):
        divisors = _divisors(vectors[rows])
        np.divide(vectors[rows] / divisors[:, :1], divisors[:, 1:], out=units[rows])
    return units


def _divisors(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's largest entry, and its length after that. This keeps the squares in range."""
    largest = _by_row(np.maximum, np.abs(vectors))
    shrunk = vectors / largest
    return np.hstack([largest, np.sqrt(_by_row(np.add, shrunk * shrunk))])


def _all_divisors(vectors: Vectors, threads: int) -> NDArray[np.float64]:
    divisors, shares = np.empty((len(vectors), 2)), _cached_shares(vectors.stored.values)

    def fill(some: slice) -> None:
        for rows in shares[some]:
            divisors[rows] = _divisors(vectors.places(rows))

    in_shares(fill, len(shares), threads)
    return divisors


def _cached_shares(rows: NDArray) -> list[slice]:
    """A few rows at a time, which stay in the processor's cache through several steps."""
    step = _CACHED_VALUES // rows.shape[1] + 1
    return [slice(start, start + step) for start in range(0, max(len(rows), 1), step)]


def _by_row(operation: np.ufunc, rows: NDArray) -> NDArray:
    """NumPy is slow to reduce many short rows, so those go column by column."""
    if rows.shape[1] > _SHORT_ROW:
        return operation.reduce(rows, axis=1, keepdims=True)
    return reduce(operation, rows.T)[:, None]
