"""What a table says about a column of points: whether they are in degrees, and are points."""

from typing import Any

from pyspark.sql import types as T

from ..errors import InputError
from .fields import Field
from .table import Table

# WGS 84 in two and three dimensions, NAD27, NAD83, ETRS89, GDA94, GDA2020, SIRGAS 2000, CGCS2000
# and JGD2011. For any other number, nothing is assumed.
_GEOGRAPHIC_SRIDS = {4326, 4979, 4267, 4269, 4258, 4283, 7844, 4674, 4490, 6668}
_WEB_MERCATOR = 3857


def is_geographic(table: Table, field: Field, srid: int = 0) -> bool | None:
    """None if nothing says. `srid` is what the values themselves name."""
    described = described_column(table, field)
    if described is not None and described.get("crs", True):
        # GeoParquet's default is longitude and latitude.
        return _is_in_degrees(described["crs"]) if "crs" in described else True
    if isinstance(field.kind, T.GeographyType):
        return True
    srid = getattr(field.kind, "srid", srid)
    return True if srid in _GEOGRAPHIC_SRIDS else False if srid == _WEB_MERCATOR else None


def described_column(table: Table, field: Field) -> dict[str, Any] | None:
    """GeoParquet's description of the field's column."""
    return (table.geo or {}).get("columns", {}).get(table.columns[field.reference.place])


def check_holds_points(table: Table, field: Field) -> None:
    encoding = (described_column(table, field) or {}).get("encoding", "point").lower()
    if encoding not in ("point", "wkb") and not field.reference.steps:
        raise InputError(
            f"Column '{field.name}' holds a {encoding} in each row, which is no point. "
            "Replace each shape by its centroid first."
        )


def _is_in_degrees(crs: Any) -> bool | None:
    """For PROJJSON. GeoParquet had WKT here before its version 1."""
    if not isinstance(crs, dict):
        return None
    if inner := crs.get("source_crs") or next(iter(crs.get("components", ())), None):
        return _is_in_degrees(inner)
    return {"GeographicCRS": True, "ProjectedCRS": False}.get(crs.get("type", ""))
