"""A polygon around each cluster's cells.

Every cell is widened to a disc, whose edge lies at least 1.7 cells from any point in the cell. The
contour of the discs is then simplified by less than that, so no point ends up outside.
"""

from typing import Any, cast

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
    shapes = _contours(unpacked, starts)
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
    """In cells from each grid's origin. Clusters of about one width are traced together."""
    places = np.column_stack([cells.columns, cells.rows])
    lows = np.minimum.reduceat(places, starts) - _MARGIN
    sizes = np.maximum.reduceat(places, starts) + _MARGIN + 1 - lows
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(places)))
    widths, shapes = 2 ** np.ceil(np.log2(sizes[:, 0])).astype(int), np.empty(len(starts), object)
    for width in np.unique(widths):
        is_chosen = widths == width
        tops = np.cumsum(sizes[:, 1] * is_chosen)
        shifts = np.column_stack([np.zeros_like(tops), tops - sizes[:, 1]]) - lows
        theirs = is_chosen[owners]
        covered = _covered(places[theirs] + shifts[owners[theirs]], width, tops[-1])
        shapes[is_chosen] = _traced(covered, tops[is_chosen], shifts[is_chosen])
    return shapes


def _covered(places: NDArray[np.int64], width: int, height: int) -> NDArray[np.bool_]:
    occupied, covered = np.zeros((2, width * height), np.bool_)
    occupied[places[:, 1] * width + places[:, 0]] = True
    for offset in _DISC[1] * width + _DISC[0]:
        covered |= np.roll(occupied, offset)
    return covered.reshape(height, width)


def _traced(covered: NDArray[np.bool_], tops: NDArray, shifts: NDArray) -> Shapes:
    """The clusters lie one above the other. Each was moved by its shift, and ends at its top."""
    tracer = contourpy.contour_generator(z=covered, fill_type="ChunkCombinedOffsetOffset")
    (corners,), (ring_starts,), (polygon_starts,) = cast(Any, tracer.filled(_LEVEL, 2))
    of_corner = np.repeat(np.arange(len(ring_starts) - 1), np.diff(ring_starts))
    owners = np.searchsorted(tops, corners[ring_starts[:-1], 1])
    # Rounded, so that an outline does not depend on where it was traced.
    corners = (corners - shifts[owners[of_corner]] + 0.5).round(2)
    steps = np.diff(corners, axis=0).round(2)
    is_bend = np.concatenate([[True], (steps[1:] != steps[:-1]).any(axis=1), [True]])
    is_bend[ring_starts[:-1]] = is_bend[ring_starts[1:] - 1] = True
    rings = shapely.linearrings(corners[is_bend], indices=of_corner[is_bend])
    is_shell = np.isin(np.arange(len(rings)), polygon_starts)
    is_kept = is_shell.copy()
    is_kept[~is_shell] = shapely.area(shapely.polygons(rings[~is_shell])) >= _SMALLEST_HOLE
    return _simplified(rings[is_kept], is_shell[is_kept], owners[is_shell])


def _simplified(rings: Shapes, is_shell: NDArray[np.bool_], owners: NDArray[np.intp]) -> Shapes:
    """A shape for each owner of a shell. Each shell is followed by its holes."""
    of_ring, order = np.cumsum(is_shell) - 1, np.argsort(owners, kind="stable")

    def assembled(rings: Shapes) -> Shapes:
        return _collected(shapely.polygons(rings, indices=of_ring)[order], owners[order])

    # Keeping the rings apart takes several times as long, and few shapes need it.
    simple = shapely.simplify(rings, _TOLERANCE, preserve_topology=False)
    shapes = assembled(np.where(shapely.get_num_points(simple) < 4, rings, simple))
    if (is_tangled := ~shapely.is_valid(shapes)).any():
        shapes[is_tangled] = shapely.simplify(assembled(rings)[is_tangled], _TOLERANCE)
    return shapes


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
