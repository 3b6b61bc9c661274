"""The clusters as a binned picture. It holds counts and colours, and no row."""

import colorsys
import io
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pyspark.sql import Column
from pyspark.sql import functions as F

from ..pipeline.outcome import Outcome
from ..points.columns import PointColumns
from ..space import Space

MOST_ROWS = 500_000
MOST_BINS, LEAST_BINS = 480, 60
MOST_PIXELS = 960
COLOURS = 61
_NOISE_COLOUR, _CUT_COLOUR = (150, 150, 150), (20, 20, 20)


@dataclass(frozen=True)
class Axis:
    place: int | None  # among the coordinates
    name: str
    low: float
    high: float
    bins: int = 1
    is_wrapped: bool = False  # longitude from 0 to 360, so that the date line is no edge


@dataclass(frozen=True)
class Picture:
    png: bytes
    across: Axis
    up: Axis
    share_of_rows: float


def draw_picture(outcome: Outcome) -> Picture | None:
    if not len(outcome.sample.points):
        return None
    sample = outcome.space.coordinates(outcome.sample.points)
    across, up = _axes(outcome, sample)
    share = min(1.0, MOST_ROWS / outcome.clusters.totals.rows)
    counts, clusters = _bin(outcome.labelled, across, up, share, outcome.space)
    zoom = MOST_PIXELS // max(across.bins, up.bins)
    pixels = _paint(counts, clusters).repeat(zoom, axis=0).repeat(zoom, axis=1)
    if not outcome.space.group_axes and outcome.space.metric != "cosine":
        pixels[_on_cuts(outcome, sample, across, up, pixels.shape[:2])] = _CUT_COLOUR
    png = io.BytesIO()
    Image.fromarray(pixels[::-1]).save(png, "PNG", compress_level=3)
    return Picture(png.getvalue(), across, up, share)


def _axes(outcome: Outcome, sample: NDArray) -> tuple[Axis, Axis]:
    """Longitude and latitude, or else the two coordinates that spread most."""
    space, is_map = outcome.space, outcome.space.metric == "haversine"
    spreads = outcome.sample.points[:, space.group_axes :].std(axis=0)
    places = [1, 0] if is_map else sorted(map(int, np.argsort(-spreads)[:2]))
    columns = [sample[:, place] for place in places]
    is_wrapped = is_map and np.ptp(columns[0] % 360) < 0.7 * np.ptp(columns[0])
    if is_wrapped:
        columns[0] = columns[0] % 360
    bounds = [_bounds(values) for values in columns]
    if len(places) == 1:
        return Axis(places[0], space.names[0], *bounds[0], MOST_BINS), Axis(
            None, "", 0, 1, LEAST_BINS // 3
        )
    width, height = (high - low for low, high in bounds)
    if is_map:
        width *= math.cos(math.radians(sum(bounds[1]) / 2))
    elif space.scale:
        width, height = width / space.scale[places[0]], height / space.scale[places[1]]
    finest = min(MOST_BINS, max(LEAST_BINS, 2 * math.isqrt(outcome.clusters.totals.rows)))
    bins = [max(finest // 4, round(finest * side / max(width, height))) for side in (width, height)]
    return (
        Axis(places[0], space.names[places[0]], *bounds[0], bins[0], bool(is_wrapped)),
        Axis(places[1], space.names[places[1]], *bounds[1], bins[1]),
    )


def _bounds(values: NDArray) -> tuple[float, float]:
    """A few far points must not squeeze the rest into one bin."""
    low, high = np.quantile(values, [0.002, 0.998])
    margin = 0.04 * (high - low) or max(1.0, abs(low) * 1e-6)
    return float(low - margin), float(high + margin)


def _bin(
    labelled: PointColumns, across: Axis, up: Axis, share: float, space: Space
) -> tuple[NDArray, NDArray]:
    """Each bin's rows, and its highest cluster."""
    reader, is_direction = labelled.reader, space.metric == "cosine"
    vector = F.col("x0") if reader.is_array else F.array(*reader.coordinate_columns)
    if is_direction and space.scale:
        vector = F.zip_with(
            vector, F.array(*map(F.lit, space.scale)), lambda value, unit: value / unit
        )
    length = F.sqrt(F.aggregate(vector, F.lit(0.0), lambda total, value: total + value * value))

    def index(axis: Axis) -> Column:
        if axis.place is None:
            return F.lit(0)
        value = F.expr(f"get(x0, {axis.place})") if reader.is_array else F.col(f"x{axis.place}")
        value = value / length if is_direction else value
        value = F.pmod(value, F.lit(360.0)) if axis.is_wrapped else value
        return F.floor((value - axis.low) / (axis.high - axis.low) * axis.bins)

    cluster = F.col(labelled.users_columns[-2])
    rows = labelled.rows.sample(fraction=share, seed=0).where(cluster.isNotNull())
    binned = rows.select(index(up).alias("y"), index(across).alias("x"), cluster.alias("cluster"))
    inside = binned.where(
        F.col("y").between(0, up.bins - 1) & F.col("x").between(0, across.bins - 1)
    )
    found = np.array(inside.toPandas(), np.int64)
    counts, clusters = np.zeros((up.bins, across.bins)), np.full((up.bins, across.bins), -1)
    np.add.at(counts, (found[:, 0], found[:, 1]), 1)
    np.maximum.at(clusters, (found[:, 0], found[:, 1]), found[:, 2])
    if up.place is None:
        counts[1:], clusters[1:] = counts[0], clusters[0]
    return counts, clusters


def _paint(counts: NDArray, clusters: NDArray) -> NDArray[np.uint8]:
    hues = (np.arange(COLOURS) * 0.618 + 0.58) % 1
    palette = np.array([colorsys.hls_to_rgb(hue, 0.42, 0.8) for hue in hues]) * 255
    colours = np.where(clusters[..., None] < 0, _NOISE_COLOUR, palette[clusters % COLOURS])
    strength = np.where(counts, 0.55 + 0.45 * np.log1p(counts) / np.log1p(counts.max() + 1), 0)
    return (255 + (colours - 255) * strength[..., None]).astype(np.uint8)


def _on_cuts(
    outcome: Outcome, sample: NDArray, across: Axis, up: Axis, shape: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Where neighbouring pixels have other owners, with any further coordinates at their median."""
    height, width = shape
    if outcome.plan.slab_count == 1 or sample.shape[1] > 16:
        return np.zeros(shape, np.bool_)
    places = np.tile(np.median(sample, axis=0), (height, width, 1))
    places[..., across.place] = np.linspace(across.low, across.high, width)
    if up.place is not None:
        places[..., up.place] = np.linspace(up.low, up.high, height)[:, None]
    if outcome.space.metric == "haversine":
        places[..., 0], places[..., 1] = places[..., 0].clip(-90, 90), places[..., 1] % 360
    owners = outcome.plan.owners(outcome.space.embed(places.reshape(height * width, -1))).reshape(
        shape
    )
    return (np.diff(owners, axis=0, prepend=owners[:1]) != 0) | (
        np.diff(owners, prepend=owners[:, :1]) != 0
    )
