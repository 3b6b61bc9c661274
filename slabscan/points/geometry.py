"""Points that are stored in one value: WKB, as bytes or in hexadecimal, and WKT."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..errors import InputError, quoted
from .missing import PADDING, are_missing

X, Y, Z = range(3)

_HEXADECIMAL = "0[01](?:[0-9a-f]{2}){8,}$"
_SRID = "SRID=([0-9]+); *"
_SHAPE_NAMES = "(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION"
_SHAPE = re.compile(f"(?i)^(?:{_HEXADECIMAL}|(?:{_SRID})?(?:{_SHAPE_NAMES})[ ZM]*(?:[(]|EMPTY))")
# Little-endian WKB points, by their first five bytes: where x begins, and the number of axes.
_PLAIN_POINTS = {
    bytes.fromhex("0101000000"): (5, 2),
    bytes.fromhex("01e9030000"): (5, 3),
    bytes.fromhex("0101000080"): (5, 3),
    bytes.fromhex("0101000020"): (9, 2),
    bytes.fromhex("01010000a0"): (9, 3),
}
_POINT_TYPES = (shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT)


def is_shape(text: str) -> bool:
    return bool(_SHAPE.match(text))


def are_shapes(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(pc.utf8_trim(texts, PADDING), _SHAPE.pattern)


class PointKind(NamedTuple):
    has_z: bool
    srid: int  # 0 if the values name none


def point_kind(name: str, values: pa.Array) -> PointKind:
    """What some values of a column show. With no point among them, any answer will do."""
    shapes = _shapes(name, values)
    filled = np.flatnonzero(shapely.get_num_coordinates(shapes))
    if not len(filled):
        return PointKind(False, 0)
    first = values[int(filled[0])].as_py()
    named = re.match(_SRID, first.strip(PADDING), re.I) if isinstance(first, str) else None
    srid = named[1] if named else shapely.get_srid(shapes[filled[0]])
    return PointKind(shapes[filled[0]].has_z, int(srid))


@dataclass(frozen=True)
class PointShapes:
    """Decodes a column of points as some of their axes. An empty point is a missing one."""

    name: str
    axes: tuple[int, ...]
    has_z: bool | None = None  # which must hold for every point, unless it is None

    def decode(self, values: pa.Array) -> list[pa.Array]:
        if isinstance(values, pa.ExtensionArray):
            values = values.storage
        axes = _axes_if_all_plain(values) or _axes_of_any(self.name, values)
        if self.has_z is not None and _lacks_or_has_z(axes, self.has_z):
            raise InputError(
                f"Column '{self.name}' holds points with z and points without. To leave z out, "
                f"give the columns as {self.name}.x,{self.name}.y."
            )
        return [
            pa.array(axes[axis]) if axis < len(axes) else pa.nulls(len(values), pa.float64())
            for axis in self.axes
        ]


def _lacks_or_has_z(axes: list[NDArray[np.float64]], should_have_z: bool) -> bool:
    if len(axes) == 2:
        return should_have_z and not np.isnan(axes[X]).all()
    return bool((~np.isnan(axes[X]) & (np.isnan(axes[Z]) == should_have_z)).any())


def _axes_if_all_plain(values: pa.Array) -> list[NDArray[np.float64]] | None:
    """Points of one layout lie at even steps in Arrow's buffer. Shapely takes 50 times as long."""
    if not (pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type)):
        return None
    present = values.drop_null()
    first = present[0].as_py() if len(present) else b""
    if first[:5] not in _PLAIN_POINTS:
        return None
    start, count = _PLAIN_POINTS[first[:5]]
    size = start + 8 * count
    if set(pc.min_max(pc.binary_length(present)).as_py().values()) != {size}:
        return None
    fixed = present.cast(pa.binary(size))
    flat = np.frombuffer(fixed.buffers()[1], np.uint8, size * len(fixed), size * fixed.offset)
    records = flat.reshape(-1, size)
    types = records[:, 1:5].view("<u4")
    if (records[:, 0] != first[0]).any() or (types != types[0]).any():
        return None
    axes = np.full((count, len(values)), np.nan)
    places = np.asarray(values.is_valid()) if values.null_count else slice(None)
    axes[:, places] = records[:, start:].view("<f8").T
    return list(axes)


def _axes_of_any(name: str, values: pa.Array) -> list[NDArray[np.float64]]:
    shapes = _shapes(name, values)
    counts = shapely.get_num_coordinates(shapes)
    # Shapefiles and QGIS often store each point as a multipoint of one.
    is_point = np.isin(shapely.get_type_id(shapes), _POINT_TYPES) & (counts == 1)
    for shape in shapes[~is_point & (counts > 0)][:1]:
        raise InputError(
            f"Column '{name}' holds a {shape.geom_type}, which is no point. Keep only the points, "
            "or replace each shape by its centroid first."
        )
    axes = np.full((3, len(values)), np.nan)
    axes[:, is_point] = shapely.get_coordinates(shapes[is_point], include_z=True).T
    return list(axes)


def _shapes(name: str, values: pa.Array) -> NDArray[np.object_]:
    """None where the value is missing."""
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        values = pc.if_else(are_missing(values), None, pc.utf8_trim(values, PADDING))
        is_wkt = pc.invert(pc.match_substring_regex(values, f"(?i)^{_HEXADECIMAL}"))
        is_wkt = np.asarray(is_wkt.fill_null(False))
        stored = pc.replace_substring_regex(values, f"(?i)^{_SRID}", "")
    else:
        is_wkt = np.zeros(len(values), np.bool_)
        is_empty = np.asarray(pc.binary_length(values).fill_null(0)) == 0
        stored = values = values.take(pa.array(np.arange(len(values)), mask=is_empty))
    objects = stored.to_numpy(zero_copy_only=False)
    shapes: Any = np.full(len(values), None)
    shapes[is_wkt] = _parsed(shapely.from_wkt, objects[is_wkt])
    shapes[~is_wkt] = _parsed(shapely.from_wkb, objects[~is_wkt])
    for value in objects[shapely.is_missing(shapes) & np.asarray(values.is_valid())][:1]:
        raise InputError(
            f"Column '{name}' holds {quoted(value if isinstance(value, str) else value.hex())}, "
            "which is no point in WKB or WKT. Correct it, or leave it empty."
        )
    return shapes


def _parsed(parse: Any, stored: NDArray[np.object_]) -> Any:
    """None for what cannot be parsed. Shapely raises on a curve even if told to ignore errors."""
    with suppress(NotImplementedError), np.errstate(invalid="ignore"):
        return parse(stored, on_invalid="ignore")
    return [_parsed(parse, one)[0] for one in stored[:, None]] if len(stored) > 1 else [None]
