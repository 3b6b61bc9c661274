"""A polygon around each cluster's cells.

Every cell is widened to a disc, whose edge lies at least 1.7 cells from any point in the cell. The
contour of the discs is then simplified by less than that, so no point ends up outside.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import contourpy
import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray

from ...space import EARTH_RADIUS
from .cells import CELLS_PER_EPS, CLUSTER_SHIFT, Cells, Grids, Unpacked, distinct

MOST_VERTICES = 500
_TOLERANCE = 0.8
_DISC = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if x * x + y * y <= 5]).T
_MARGIN = 3
# Under a half, so that discs that touch at a corner are joined.
_LEVEL = 0.45
_SMALLEST_HOLE = CELLS_PER_EPS**2
_GLOBE = shapely.box(-180, -90, 180, 90)

Shapes = NDArray[Any]


def outlines_of(cells: Cells, grids: Grids) -> tuple[NDArray[np.int64], Shapes]:
    """The clusters of some distinct cells, and their outlines, anticlockwise as in GeoJSON."""
    unpacked = Unpacked.of(cells)
    starts = np.flatnonzero(np.diff(unpacked.clusters, prepend=-1))
    clusters = unpacked.clusters[starts]
    steps = grids.steps[clusters] * 2.0 ** unpacked.levels[starts, None]
    shapes = shapely.simplify(_contours(unpacked, starts), _TOLERANCE)
    corners, owners = shapely.get_coordinates(shapes, return_index=True)
    shapely.set_coordinates(shapes, grids.origins[clusters][owners] + corners * steps[owners])
    if grids.is_globe:
        for place in np.flatnonzero(~shapely.covered_by(shapely.envelope(shapes), _GLOBE)):
            shapes[place] = _split_at_date_line(shapes[place])
    if (is_ragged := shapely.get_num_coordinates(shapes) > MOST_VERTICES).any():
        theirs = cells[np.isin(cells >> CLUSTER_SHIFT, clusters[is_ragged])]
        shapes[is_ragged] = outlines_of(distinct([theirs], doublings=1), grids)[1]
    return clusters, shapes


def areas_of(shapes: Shapes, is_globe: bool) -> NDArray[np.float64]:
    """On the globe in square metres, by way of a projection that keeps areas."""

    def projected(degrees: NDArray) -> NDArray:
        east, north = np.radians(degrees).T
        return np.column_stack([east, np.sin(north)]) * EARTH_RADIUS

    return shapely.area(shapely.transform(shapes, projected) if is_globe else shapes)


def _contours(cells: Unpacked, starts: NDArray[np.intp]) -> Shapes:
    """In cells from each grid's origin."""
    rings, is_shell, owners = zip(*_rings(cells, starts), strict=True)
    of_ring = np.repeat(np.arange(len(rings)), list(map(len, rings)))
    closed = shapely.linearrings(np.concatenate(rings), indices=of_ring)
    is_kept = np.array(is_shell)
    is_kept[~is_kept] = shapely.area(shapely.polygons(closed[~is_kept])) >= _SMALLEST_HOLE
    shapes = shapely.polygons(closed[is_kept], indices=np.cumsum(is_shell)[is_kept] - 1)
    return _collected(shapes, np.array(owners)[np.array(is_shell)])


def _rings(cells: Unpacked, starts: NDArray[np.intp]) -> Iterator[tuple[NDArray, bool, int]]:
    """Each with whether it is a shell and not a hole, and with the place of its cluster."""
    places = np.array([cells.columns, cells.rows])
    lows = np.minimum.reduceat(places, starts, axis=1).T - _MARGIN
    sizes = np.maximum.reduceat(places, starts, axis=1).T + _MARGIN + 1 - lows
    for owner, (start, stop) in enumerate(pairwise([*starts, places.shape[1]])):
        (width, height), low = sizes[owner], lows[owner]
        columns, rows = places[:, start:stop] - low[:, None]
        covered = np.zeros(width * height)
        covered[(rows * width + columns)[:, None] + (_DISC[1] * width + _DISC[0])] = 1
        tracer = contourpy.contour_generator(
            z=covered.reshape(height, width), fill_type="OuterOffset"
        )
        for corners, offsets in zip(*tracer.filled(_LEVEL, 2), strict=True):
            for first, end in pairwise(offsets):
                yield corners[first:end] + (low + 0.5), first == 0, owner


def _collected(polygons: Shapes, owners: NDArray[np.intp]) -> Shapes:
    """For each owner its polygon, or a multipolygon if it has several."""
    counts = np.bincount(owners)
    shapes, is_part = polygons[np.cumsum(counts) - 1], counts[owners] > 1
    if is_part.any():
        shapely.multipolygons(polygons[is_part], indices=owners[is_part], out=shapes)
    return shapes


def _split_at_date_line(shape: shapely.Geometry) -> shapely.Geometry:
    turned = [shapely.affinity.translate(shape, turn) for turn in (-360, 0, 360)]
    pieces = shapely.get_parts(shapely.intersection(turned, _GLOBE))
    whole = shapely.union_all(pieces[shapely.area(pieces) > 0])
    return shapely.reverse(shapely.normalize(whole))
