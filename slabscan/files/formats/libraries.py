"""Which module reads which format. Each is imported only when a file needs it."""

from functools import partial
from importlib import import_module

from ...errors import InputError
from ..converter import Describe
from .reader import Selection

LIBRARY_FORMATS = {
    "las": "las.describe",
    "geojson": "gdal.describe",
    "gpkg": "gdal.describe",
    "shapefile": "gdal.describe",
    "gpx": "gdal.describe",
    "xlsx": "workbook.describe",
    "npy": "arrays.describe_npy",
    "json rows": "arrays.describe_json_rows",
    "parquet": "parquet.describe",
}
LAYERED_FORMATS = ("gpkg", "shapefile", "gpx", "xlsx")
_GEO_EXTRA = ("laspy", "lazrs", "pyogrio")


def describer(kind: str, selection: Selection) -> Describe:
    module, function = LIBRARY_FORMATS[kind].split(".")
    try:
        describe = getattr(import_module(f"{__package__}.{module}"), function)
    except ModuleNotFoundError as error:
        if error.name not in _GEO_EXTRA:
            raise
        raise InputError(
            f"The format {kind} needs {error.name}, which is not installed. "
            "Install it with: pip install 'slabscan[geo]'"
        ) from None
    return partial(describe, selection=selection)
