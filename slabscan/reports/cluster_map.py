"""What the report's map shows: outlines, a dot for each cluster, and binned rows. Never a row."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyspark.sql import functions as F
from scipy.spatial import KDTree
from shapely.affinity import translate

from ..engine.failures import CHANGED_INPUT, explained_failures
from ..engine.snapshots import frame_of
from ..errors import InputError
from ..merge.ids import STATUSES
from ..pipeline.outcome import Outcome
from .outlines import grids_of, outline_rows
from .plane import Plane

# These keep the page under 10 MB.
MOST_OUTLINES, MOST_DOTS, MOST_BINS = 500, 10_000, 300
_OUTLINE_BYTES, _BYTES_PER_VERTEX, _BYTES_PER_RING = 4_000_000, 22, 320
COLOURS = 12
_LEAST_BINS, _LONGEST_NAME, _NEAR_DOTS = 40, 40, 5
_FAR_SHARE = 0.002


class Bounds(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


@dataclass(frozen=True)
class ClusterMap:
    plane: Plane
    aspect: float  # the length of a unit across, over that of a unit up
    bounds: Bounds  # of the bins, and of the first view
    counts: NDArray[np.int64]  # by bin: sampled points
    slabs: NDArray[np.int64]  # by bin: an owner of those points
    beyond: float  # the share of the sampled points that lie outside the bounds
    # The largest first: name, rows, x, y and colour, and with a previous model, status.
    clusters: pd.DataFrame
    outlines: list[shapely.MultiPolygon]  # of the first clusters


def map_of(outcome: Outcome) -> ClusterMap | None:
    sample = outcome.sample.points
    if not len(sample):
        return None
    plane = Plane.of(outcome.space, sample)
    chosen = np.argsort(-outcome.clusters.sizes, kind="stable")[:MOST_DOTS]
    places, dots = plane.of_points(sample), grids_of(outcome, chosen, plane).origins
    outlines = _outlines(outcome, chosen[:MOST_OUTLINES])
    if plane.is_globe and np.ptp(places[:, 0] % 360) < 0.7 * np.ptp(places[:, 0]):
        places[:, 0], dots[:, 0] = places[:, 0] % 360, dots[:, 0] % 360
        outlines = list(map(_past_date_line, outlines))
    dots[: len(outlines)] = shapely.get_coordinates(list(map(_centre, outlines)))
    bounds = _bounds(places, plane)
    aspect = plane.units[1] / plane.units[0]
    if plane.is_globe:
        aspect = max(0.1, math.cos(math.radians((bounds.bottom + bounds.top) / 2)))
    counts, slabs = _binned(places, outcome.plan.owners(sample), bounds, aspect)
    clusters = pd.DataFrame(
        {
            "name": _names(outcome, chosen),
            "rows": outcome.clusters.sizes[chosen],
            "x": dots[:, 0],
            "y": dots[:, 1],
            "colour": _colours(dots * [aspect, 1], outlines),
        }
    )
    if carried := outcome.clusters.carried:
        clusters["status"] = np.array(STATUSES)[carried.statuses[chosen]]
    beyond = 1 - counts.sum() / len(places)
    return ClusterMap(plane, aspect, bounds, counts, slabs, beyond, clusters, outlines)


def _outlines(outcome: Outcome, chosen: NDArray[np.intp]) -> list[shapely.MultiPolygon]:
    if not len(chosen):
        return []
    with explained_failures():
        rows = outline_rows(outcome, chosen).select("place", "geometry").collect()
    found = {row.place: row.geometry for row in rows}
    if len(found) < len(chosen):
        raise InputError(CHANGED_INPUT)
    shapes = shapely.from_wkb([bytes(found[place]) for place in range(len(chosen))])
    outlines = [shapely.MultiPolygon(list(shapely.get_parts(shape))) for shape in shapes]
    rings = shapely.get_num_geometries(shapely.boundary(outlines))
    sizes = shapely.get_num_coordinates(outlines) * _BYTES_PER_VERTEX + rings * _BYTES_PER_RING
    return outlines[: np.searchsorted(np.cumsum(sizes), _OUTLINE_BYTES)]


def _centre(outline: shapely.MultiPolygon) -> shapely.Point:
    return max(outline.geoms, key=lambda part: part.area).representative_point()


def _past_date_line(outline: shapely.MultiPolygon) -> shapely.MultiPolygon:
    """With longitudes from 0 to 360, so that the date line is no edge."""
    parts = (translate(part, 360) if part.centroid.x < 0 else part for part in outline.geoms)
    return shapely.MultiPolygon(list(parts))


def _names(outcome: Outcome, chosen: NDArray[np.intp]) -> list[str]:
    """With groups, the id alone does not name a cluster."""
    keys, labelled = pd.DataFrame(outcome.cluster_keys(chosen)), outcome.labelled
    if not labelled.groups or not len(keys):
        return list(map(str, keys["cluster"]))
    numbers = labelled.reader.group_columns
    values = (F.coalesce(each.cast("string"), F.lit("null")) for each in labelled.groups.values())
    name = F.substring(F.concat_ws(", ", *values), 1, _LONGEST_NAME).alias("group")
    wanted = frame_of(outcome.rows.sparkSession, pa.table(dict(keys[numbers].drop_duplicates())))
    rows = labelled.rows.join(wanted.hint("broadcast"), numbers, "semi").select(*numbers, name)
    with explained_failures():
        groups = {tuple(row[:-1]): row[-1] for row in rows.distinct().collect()}
    return [f"{row[-1]} in {groups[row[:-1]]}" for row in keys.itertuples(False, None)]


def _bounds(places: NDArray[np.float64], plane: Plane) -> Bounds:
    """A few far points must not squeeze the rest into one bin."""
    low, high = np.quantile(places, [_FAR_SHARE, 1 - _FAR_SHARE], axis=0)
    reach = (high - low) / 2
    low = np.maximum(places.min(axis=0), low - reach)
    high = np.minimum(places.max(axis=0), high + reach)
    margin = 0.03 * np.maximum(high - low, ((high - low) / plane.units).max() * plane.units / 10)
    margin = np.maximum(np.where(margin > 0, margin, plane.units), 1e-9 * np.abs(low))
    # Rounded, or else the bounds would give the outermost rows away.
    step = 10 ** np.floor(np.log10(margin))
    ends = np.floor((low - margin) / step) * step, np.ceil((high + margin) / step) * step
    return Bounds(*np.concatenate(ends).tolist())


def _binned(
    places: NDArray, owners: NDArray, bounds: Bounds, aspect: float
) -> tuple[NDArray, NDArray]:
    sides = np.subtract(bounds[2:], bounds[:2])
    finest = np.clip(3 * math.isqrt(len(places)), _LEAST_BINS, MOST_BINS)
    lengths = sides * [aspect, 1]
    bins = np.ceil(finest * lengths / lengths.max()).astype(int)
    indices = np.floor((places - bounds[:2]) / sides * bins)
    is_inside = ((indices >= 0) & (indices < bins)).all(axis=1)
    columns, rows = indices[is_inside].astype(int).T
    counts, slabs = np.zeros((2, *bins[::-1]), np.int64)
    np.add.at(counts, (rows, columns), 1)
    slabs[rows, columns] = owners[is_inside]
    return counts, slabs


def _colours(dots: NDArray[np.float64], outlines: list[shapely.MultiPolygon]) -> list[int]:
    """Each cluster in turn takes a colour that none of its neighbours has."""
    if len(dots) < 2:
        return [0] * len(dots)
    _, nearest = KDTree(dots).query(dots, min(len(dots), _NEAR_DOTS + 1))
    pairs = [(one, other) for one, near in enumerate(nearest.tolist()) for other in near]
    tree = shapely.STRtree(outlines)
    pairs += tree.query(outlines, "intersects").T.tolist()
    pairs += tree.query_nearest(outlines, exclusive=True).T.tolist()
    earlier: list[list[int]] = [[] for _ in dots]
    for one, other in pairs:
        if one != other:
            earlier[max(one, other)].append(min(one, other))
    colours: list[int] = []
    for place, neighbours in enumerate(earlier):
        taken = [colours[each] for each in neighbours]
        colours.append(min(((place + n) % COLOURS for n in range(COLOURS)), key=taken.count))
    return colours
