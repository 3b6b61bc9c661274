"""Fits the settings to the table that they are for."""

from dataclasses import replace

from ..errors import InputError
from ..geography import check_column_names
from ..local_clustering.kernels import KERNELS
from ..names import check_free
from ..settings import STANDARD, Settings, check_scale_length
from ..space import Space
from .blocks import Packer
from .scaling import standard_deviations
from .scanning import Scan
from .source import Source, prepare
from .table import Table


def checked_source(table: Table, settings: Settings) -> Source:
    check_free(settings.label_columns, table.columns)
    source = prepare(table, settings.columns, settings.group_by, settings.weight)
    most = KERNELS[settings.kernel].max_dimensions
    if most and source.layout.dimensions > most:
        raise InputError(
            f"The {settings.kernel} kernel takes up to {most} dimensions, and the data has "
            f"{source.layout.dimensions}. Use the exact kernel."
        )
    return source


def make_packer(source: Source, scan: Scan, settings: Settings) -> Packer:
    names = source.coordinate_names
    # Columns that were given by position show their names only now.
    check_column_names(names, settings.metric if settings.metric_was_given else None)
    space = Space(settings.metric, names, group_axes=source.layout.group_axes)
    packer = Packer(source.layout, space, settings.min_pts)
    scale = standard_deviations(scan, packer) if settings.scale == STANDARD else settings.scale
    if not isinstance(scale, tuple):
        return packer
    check_scale_length(scale, len(names))
    return replace(packer, space=replace(space, scale=scale))
