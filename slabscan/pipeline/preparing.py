"""Checks the settings against the table that they are for."""

from collections.abc import Iterator

import numpy as np

from ..arguments import AUTO
from ..errors import InputError
from ..geography import (
    MOST_DEGREES,
    Degrees,
    check_array_name,
    check_column_names,
    check_radius_in_degrees,
    find_degrees,
)
from ..local_clustering.kernels import KERNELS
from ..points.columns import PointColumns, find_point_columns
from ..points.condition import rows_where
from ..points.table import Table
from ..settings import Settings, check_scale_length
from ..space import Space
from .sample import Sample


def checked_columns(table: Table, settings: Settings) -> PointColumns:
    columns = find_point_columns(
        rows_where(table, settings.where),
        settings.columns,
        settings.group_by,
        metric=settings.metric,
        spelling=settings.spelling,
        weight=settings.weight,
        min_pts=settings.min_pts,
        time=settings.time,
        within=settings.within or 0,
    )
    names, most = columns.reader.space.names, KERNELS[settings.kernel].max_dimensions
    if most and len(names) > most:
        raise InputError(
            f"The {settings.kernel} kernel takes up to {most} dimensions, and the data has "
            f"{len(names)}. Use the exact kernel."
        )
    if isinstance(settings.scale, tuple):
        check_scale_length(settings.scale, names)
    # Columns that were given by position or by a pattern show their names only now.
    check_geography(columns, settings.metric if settings.metric_was_given else None)
    _check_radius(columns, settings)
    return columns


def check_geography(columns: PointColumns, metric: str | None) -> None:
    if columns.reader.is_array:
        check_array_name(columns.coordinates[0].name, metric)
        return
    projected = [axis.name for axis in columns.axes if axis.is_geographic is False]
    if metric == "haversine" and projected:
        raise InputError(
            f"'{projected[0]}' is projected, and haversine takes degrees. Leave the metric out, "
            "and give Eps in the projection's unit."
        )
    declared = _point_axes(columns, True)
    if metric == "haversine":
        declared = declared or _point_axes(columns, None)
    check_column_names(columns.reader.space.names, metric, declared)


def notes_on_unknown_units(
    columns: PointColumns, settings: Settings, space: Space, sample: Sample
) -> Iterator[str]:
    """Plain WKB and WKT do not say whether they are in degrees, so the values must."""
    point = _point_axes(columns, None)
    if settings.metric_was_given or not point or not len(sample.points):
        return
    farthest = dict(zip(space.names, np.abs(space.coordinates(sample.points)).max(0), strict=True))
    if farthest[point.latitude] > 90 or farthest[point.longitude] > 180:
        return
    doubt = f"'{point.longitude}' and '{point.latitude}' may be longitude and latitude"
    if _radius(columns, settings, point.latitude) >= MOST_DEGREES:
        raise InputError(
            f"{doubt}, and degrees are not distances. Add --metric haversine if they are, "
            "or --metric euclidean if they are not."
        )
    yield f"{doubt}. If so, add --metric haversine and give Eps in metres."


def _check_radius(columns: PointColumns, settings: Settings) -> None:
    if settings.metric in ("haversine", "cosine") or columns.reader.is_array:
        return
    if degrees := _point_axes(columns, True) or find_degrees(columns.reader.space.names):
        radius = _radius(columns, settings, degrees.latitude)
        check_radius_in_degrees(degrees, radius, settings.scale is not None)


def _radius(columns: PointColumns, settings: Settings, name: str) -> float:
    """How far Eps reaches on that axis, or 0 if the data is to decide."""
    eps, scale = settings.eps, settings.scale
    if settings.hierarchy:
        eps = settings.hierarchy.max_eps or AUTO
    if isinstance(scale, tuple):
        return scale[columns.reader.space.names.index(name)] * (1 if isinstance(eps, str) else eps)
    return 0 if isinstance(eps, str) or scale else eps


def _point_axes(columns: PointColumns, is_geographic: bool | None) -> Degrees | None:
    """The y and x of the first point that says just that about itself."""
    axes = [axis for axis in reversed(columns.axes) if axis.is_geographic is is_geographic]
    names = {axis.point_axis: axis.name for axis in axes}
    return Degrees(names["y"], names["x"]) if {"x", "y"} <= set(names) else None
