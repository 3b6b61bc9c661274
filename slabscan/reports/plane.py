"""The two coordinates on which clusters are outlined and drawn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..geography import find_degrees
from ..pipeline.cluster import KEPT_AXES
from ..space import EARTH_RADIUS, Space

METRES_PER_DEGREE = EARTH_RADIUS * np.pi / 180


@dataclass(frozen=True)
class Plane:
    space: Space
    axes: tuple[int, ...]  # across and then up, among the coordinates; only one for 1-D points

    @classmethod
    def of(cls, space: Space, sample: NDArray[np.float64]) -> Plane:
        """Longitude and latitude, or else the two of the first coordinates that spread most."""
        if space.metric == "haversine":
            return cls(space, (1, 0))
        if len(space.names) == 2 and (degrees := find_degrees(space.names)):
            return cls(space, tuple(map(space.names.index, reversed(degrees))))
        first = sample[:, space.place][:, :KEPT_AXES]
        spreads = first.std(axis=0) if len(first) else np.zeros(first.shape[1])
        return cls(space, tuple(sorted(np.argsort(-spreads, kind="stable")[:2].tolist())))

    @property
    def is_globe(self) -> bool:
        return self.space.metric == "haversine"

    @property
    def names(self) -> list[str]:
        return [self.space.names[axis] for axis in self.axes]

    @property
    def units(self) -> NDArray[np.float64]:
        """How far a distance of 1 between embedded points reaches, across and up."""
        scale = self.space.scale or (1.0,) * len(self.space.names)
        units = np.resize([scale[axis] for axis in self.axes], 2)
        return units / METRES_PER_DEGREE if self.is_globe else units

    def of_rows(self, coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.space.metric == "cosine":
            return self.of_points(self.space.embed(coordinates))
        return self._chosen(coordinates[:, self.space.place])

    def of_points(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """They are embedded, and may lack their last axes."""
        whole = np.pad(points, [(0, 0), (0, len(self.space.axis_names) - points.shape[1])])
        return self._chosen(self.space.coordinates(whole))

    def _chosen(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        places = np.zeros((len(values), 2))
        for place, axis in enumerate(self.axes):
            places[:, place] = values[:, axis]
        return places
