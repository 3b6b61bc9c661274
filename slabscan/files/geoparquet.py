"""GeoParquet is Parquet with one more entry in its footer, which Spark neither shows nor writes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow.parquet as pq

from ..errors import InputError
from .parquet_files import AFTER_FOOTER, MAGIC, footer_length, read_footer
from .storage import Location

GEO = b"geo"
Geo = dict[str, Any]

# In Thrift's compact encoding. The entries are field 5, a list of structs of two strings.
_LIST_OF_ENTRIES, _NEXT_STRING, _END_OF_STRUCT = b"\x09\x0a\xfc", b"\x18", b"\x00"


def geo_metadata(footer: pq.FileMetaData) -> Geo | None:
    """What holds for any of the input's rows: a file's bounds and kinds of shape may not."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        geo = json.loads(footer.metadata[GEO])
        for column in geo["columns"].values():
            column.pop("bbox", None)
            column["geometry_types"] = []
        return geo
    return None


def wkb_metadata(column: str, crs: Any) -> Geo:
    """`crs` is PROJJSON, or None if it is unknown."""
    described = {"encoding": "WKB", "geometry_types": [], "crs": crs}
    return {"version": "1.1.0", "primary_column": column, "columns": {column: described}}


def common_geo(by_file: Iterable[tuple[str, Geo | None]]) -> Geo | None:
    described = [(name, geo) for name, geo in by_file if geo]
    for name, geo in described[1:]:
        if _reference_systems(geo) != _reference_systems(described[0][1]):
            raise InputError(
                f"{described[0][0]} and {name} are in different coordinate systems. "
                "Transform them to one, for example with ogr2ogr -t_srs."
            )
    return described[0][1] if described else None


def add_geo(file: Location, geo: Geo) -> None:
    """No library can add to a footer without writing all the rows again.

    So the list of entries is appended to the footer anew. Thrift lets a field come twice, and
    its readers keep the later one.
    """
    entries = {**read_footer(file).metadata, GEO: json.dumps(geo).encode()}
    field = _LIST_OF_ENTRIES + _varint(len(entries))
    for entry in entries.items():
        field += b"".join(_NEXT_STRING + _varint(len(text)) + text for text in entry)
        field += _END_OF_STRUCT
    length = (footer_length(file) + len(field)).to_bytes(4, "little")
    file.replace_tail(len(_END_OF_STRUCT) + AFTER_FOOTER, field + _END_OF_STRUCT + length + MAGIC)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _reference_systems(geo: Geo) -> dict[str, Any]:
    return {name: _identity(column.get("crs", "WGS 84")) for name, column in geo["columns"].items()}


def _identity(crs: Any) -> Any:
    """One system has several spellings, such as with and without a height, but one name."""
    return crs.get("name", "").removesuffix(" (CRS84)") if isinstance(crs, dict) else crs
