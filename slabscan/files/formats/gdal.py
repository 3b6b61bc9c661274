"""GeoJSON, GeoPackage, Shapefile and GPX, through pyogrio. The points arrive as WKB."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio

from ...errors import InputError
from ...names import listing, matching_columns, unique_names
from ..geoparquet import wkb_metadata
from .reader import Contents, FilePart, FileReader, Selection

GEOMETRY = "geometry"
_TRACK_POINTS = "track_points"
_BATCH_ROWS = 1 << 15


@dataclass(frozen=True)
class GdalReader(FileReader):
    layer: str
    options: dict[str, Any]  # for pyogrio
    crs: Any = None  # as PROJJSON

    def read(self, part: FilePart) -> Contents:
        with self.opened(part.path) as batches:
            for batch in batches:
                yield pa.record_batch(batch.columns, self.schema.names)

    @property
    def geo(self) -> dict[str, Any] | None:
        return wkb_metadata(GEOMETRY, self.crs) if GEOMETRY in self.schema.names else None

    @contextmanager
    def opened(self, path: Path) -> Iterator[pa.RecordBatchReader]:
        options = {"batch_size": _BATCH_ROWS, "use_pyarrow": True, **self.options}
        with _quietly(), pyogrio.open_arrow(path, layer=self.layer, **options) as (_, batches):
            yield batches


def describe(path: Path, name: str, selection: Selection) -> GdalReader:
    with _quietly():
        layer = _layer(path, name, selection.layer)
        info = pyogrio.read_info(path, layer=layer)
    is_json = info["driver"].startswith("GeoJSON")
    # GDAL would take a GeoJSON string that looks like a date for one, and lose its spelling.
    options: dict[str, Any] = {"DATE_AS_STRING": "YES"} if info["driver"] == "GeoJSON" else {}
    has_ids = info["fid_column"] not in ("", *info["fields"])
    has_json_ids = is_json and "id" not in info["fields"] and _has_own_ids(path)
    reader = GdalReader(
        name, pa.schema([]), layer, options | {"return_fids": has_ids or has_json_ids}
    )
    with reader.opened(path) as batches:
        schema = batches.schema
    names = ["id", *schema.names[1:]] if has_json_ids else schema.names
    shapes = [place for place, field in enumerate(schema) if _is_geometry(field)][:1]
    for place in shapes:
        names[place] = GEOMETRY
    fields = zip(unique_names(names, keeping=shapes), schema.types, strict=True)
    crs = _crs(schema[shapes[0]]) if shapes else None
    return replace(reader, schema=pa.schema(fields), crs=crs)


def _layer(path: Path, name: str, given: str | None) -> str:
    kinds = dict(pyogrio.list_layers(path).tolist())
    layers = list(kinds)
    if given is not None:
        found = [layers[place] for place in matching_columns(given, layers)]
        problem = f"has no layer '{given}'"
    elif _TRACK_POINTS in kinds and "waypoints" in kinds:
        found = [_TRACK_POINTS] * bool(_first_ids(path, _TRACK_POINTS))
        problem = "has no track points"
    else:
        found = [each for each in layers if "Point" in (kinds[each] or "") or len(layers) == 1]
        problem = f"has {len(found)} layers of points"
    if len(found) != 1:
        raise InputError(f"{name} {problem}. Name one with --layer: {listing(layers)}.")
    return found[0]


def _has_own_ids(path: Path) -> bool:
    """GDAL takes a GeoJSON feature's numeric id for its row number, and otherwise counts from 0."""
    ids = _first_ids(path, None, count=None)
    return ids != list(range(len(ids)))


def _first_ids(path: Path, layer: str | None, count: int | None = 1) -> list[int]:
    with _quietly():
        return pyogrio.read_bounds(path, layer=layer, max_features=count)[0].tolist()


def _is_geometry(field: pa.Field) -> bool:
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", extension).endswith(".wkb")


def _crs(field: pa.Field) -> Any:
    if isinstance(field.type, pa.ExtensionType):  # if some library has registered GeoArrow's types
        described = field.type.__arrow_ext_serialize__()
    else:
        described = field.metadata.get(b"ARROW:extension:metadata")
    return json.loads(described or "{}").get("crs")


@contextmanager
def _quietly() -> Iterator[None]:
    """GDAL warns of harmless things, such as measures that it leaves out of a layer's type."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
