"""Checks the settings against the table that they are for."""

from ..errors import InputError
from ..geography import check_column_names
from ..local_clustering.kernels import KERNELS
from ..points.columns import PointColumns, find_point_columns
from ..points.table import Table
from ..settings import Settings


def checked_columns(table: Table, settings: Settings) -> PointColumns:
    columns = find_point_columns(
        table,
        settings.columns,
        settings.group_by,
        metric=settings.metric,
        weight=settings.weight,
        min_pts=settings.min_pts,
    )
    names, most = columns.reader.space.names, KERNELS[settings.kernel].max_dimensions
    if most and len(names) > most:
        raise InputError(
            f"The {settings.kernel} kernel takes up to {most} dimensions, and the data has "
            f"{len(names)}. Use the exact kernel."
        )
    # Columns that were given by position show their names only now.
    check_column_names(names, settings.metric if settings.metric_was_given else None)
    return columns
