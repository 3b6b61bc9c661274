"""Writes a table whose last column holds shapes as one GeoJSON or GeoParquet file."""

import json
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..points.table import plain_name
from .geoparquet import add_geo, wkb_metadata
from .outputs import Output
from .parquet_files import read_footer
from .writing import TIMESTAMP_FORMAT, check_all_written, parts_in_order

DEGREES = "OGC:CRS84"  # which both formats assume where nothing is said
_BETWEEN_FEATURES = ",\n"


def is_map(name: str) -> bool:
    return name.lower().endswith((".geojson", ".geoparquet"))


def write_map(rows: DataFrame, output: Output, expected: int, crs: Any) -> None:
    """The shapes are GeoJSON text or WKB. `crs` is DEGREES, PROJJSON, or None if it is unknown."""
    is_text = isinstance(rows.schema[-1].dataType, T.StringType)
    (_write_geojson if is_text else _write_geoparquet)(rows, output, expected, crs)


def _write_geoparquet(rows: DataFrame, output: Output, expected: int, crs: Any) -> None:
    directory, geo = output.staging.child("parts"), wkb_metadata(rows.columns[-1], crs)
    rows.coalesce(1).write.parquet(directory.uri)
    parts = parts_in_order(directory)
    check_all_written(sum(read_footer(part).num_rows for part in parts), expected, directory)
    if crs == DEGREES:
        del geo["columns"][rows.columns[-1]]["crs"]
    output.staged.write(b"", parts)
    add_geo(output.staged, geo)


def _write_geojson(rows: DataFrame, output: Output, expected: int, crs: Any) -> None:
    *values, shape = map(plain_name, range(len(rows.columns)))
    named = (F.col(value).alias(name) for value, name in zip(values, rows.columns, strict=False))
    options = {"ignoreNullFields": "false", "timestampFormat": TIMESTAMP_FORMAT}
    feature = F.concat(
        F.lit('{"type":"Feature","properties":'),
        F.to_json(F.struct(*named), options),
        F.lit(',"geometry":'),
        F.coalesce(shape, F.lit("null")),
        F.lit("}"),
    )
    directory = output.staging.child("parts")
    rows.toDF(*values, shape).select(feature).write.text(directory.uri, lineSep=_BETWEEN_FEATURES)
    check_all_written(rows.sparkSession.read.text(directory.literal).count(), expected, directory)
    opening = f'{{"type":"FeatureCollection",{_crs_member(crs)}"features":[\n'
    output.staged.write(opening.encode(), parts_in_order(directory))
    output.staged.replace_tail(len(_BETWEEN_FEATURES) if expected else 1, b"\n]}\n")


def _crs_member(crs: Any) -> str:
    """The standard has dropped this member, but GDAL still reads it."""
    if not isinstance(crs, dict) or crs.get("type") == "GeographicCRS" or "id" not in crs:
        return ""
    name = f"urn:ogc:def:crs:{crs['id']['authority']}::{crs['id']['code']}"
    return f'"crs":{json.dumps({"type": "name", "properties": {"name": name}})},'
