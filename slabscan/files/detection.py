"""Tells a file's format from its first bytes, and refuses by name those that are not read."""

import bz2
import re
import zlib

from ..errors import InputError
from .storage import Location

_TELLING_BYTES = 1 << 13
_START = rb"(\xef\xbb\xbf)?\s*"
_ZIP = rb"PK\x03\x04"
_FORMATS = {
    "parquet": rb"PAR1",
    "orc": rb"ORC.*\x00",
    "las": rb"LASF",
    "npy": rb"\x93NUMPY",
    "gpkg": rb"SQLite format 3\x00.{52}GP(KG|1[01])",
    "shapefile": rb"\x00\x00\x27\x0a|" + _ZIP + rb".*\.(?i:shp|shx|dbf|prj|cpg)",
    "xlsx": rb"\xd0\xcf\x11\xe0|"
    + _ZIP
    + rb".*(\[Content_Types\]|_rels/|xl/|docProps/|opendocument)",
    "gpx": _START + rb"<.*(?<=<)gpx\b",
    "geojson": _START + rb'\{.*"type"\s*:\s*"Feature(Collection)?"',
    "json rows": _START + rb"\[\s*\[",
    "json array": _START + rb"\[\s*[{\]]",
    "json": _START + rb"\{",
}

_TO_PARQUET = "Save the table as Parquet or CSV"
_TO_NPY = "Save its points as .npy, which keeps all their attributes: pip install "
_WITH_GDAL = "Convert it with GDAL: ogr2ogr points.gpkg IN"
_REFUSED = {
    # A text PLY or PCD file of points alone is a table under a title.
    rb"ply\s.*(format binary|element (?!vertex)\w+ [1-9])": (
        "a PLY file that is binary or has faces",
        f"{_TO_NPY}plyfile, and in Python "
        'numpy.save("points.npy", plyfile.PlyData.read("IN.ply")["vertex"].data)',
    ),
    rb"(# \.PCD|VERSION).*\nDATA binary": (
        "a binary PCD file",
        f"{_TO_NPY}pypcd4, and in Python "
        'numpy.save("points.npy", pypcd4.PointCloud.from_path("IN.pcd").pc_data)',
    ),
    rb"ASTM-E57": ("an E57 point cloud", "Convert it with PDAL: pdal translate IN.e57 points.laz"),
    rb"ARROW1|FEA1": (
        "an Arrow or Feather file",
        'In Python, pandas.read_feather("IN").to_parquet("points.parquet") converts it',
    ),
    rb"\x89HDF|CDF[\x01\x02\x05]": (
        "an HDF5 or NetCDF file",
        f"{_TO_PARQUET}, or an array as .npy",
    ),
    rb"MATLAB \d": ("a MATLAB file", "Save the matrix as CSV with writematrix"),
    rb"\x80[\x02-\x05]": ("a Python pickle, which is unsafe to load", _TO_PARQUET),
    rb"Obj\x01": ("an Avro file", "Read it with --format avro, with spark-avro on Spark"),
    rb"SQLite format 3": ("an SQLite database that is no GeoPackage", _TO_PARQUET),
    rb"fgb\x03": ("a FlatGeobuf file", _WITH_GDAL),
    _ZIP + rb".*\.npy": ("a NumPy .npz archive", "Unzip it, and name the .npy file of the points"),
    _START + rb"<.*(?<=<)kml\b|" + _ZIP + rb".*\.kml": ("a KML or KMZ file", _WITH_GDAL),
    _ZIP: ("a zip archive", "Unzip it first"),
    rb"\x28\xb5\x2f\xfd|\xfd7zXZ|7z\xbc\xaf": (
        "compressed with zstd, xz or 7-Zip",
        "Unpack it first",
    ),
    _START + rb"<(\?xml|(?i:!doctype|html))": ("an XML file or a web page", _TO_PARQUET),
    rb"%PDF|\x89PNG|\xff\xd8\xff|II\*\x00|MM\x00\*": (
        "a PDF or an image",
        "Give a table of points",
    ),
}
_MAY_BE_PACKED = ("csv", "json", "json array")


def format_of(file: Location) -> str:
    head = unpacked_head(file, _TELLING_BYTES)
    found = next((name for name, start in _FORMATS.items() if re.match(start, head, re.S)), None)
    for start, (what, remedy) in _REFUSED.items():
        if not found and re.match(start, head, re.S):
            raise InputError(f"{file} is {what}, which slabscan does not read. {remedy}.")
    if found not in (None, *_MAY_BE_PACKED) and file.name.endswith((".gz", ".bz2")):
        raise InputError(f"{file} is compressed, which only text and JSON may be. Unpack it first.")
    return found or "csv"


def unpacked_head(file: Location, size: int) -> bytes:
    if file.name.endswith(".bz2"):
        return bz2.BZ2Decompressor().decompress(file.head(max(size, 1 << 20)), size)
    head = file.head(size)
    if not head.startswith(b"\x1f\x8b"):
        return head
    if not file.name.endswith(".gz"):
        raise InputError(f"{file} is gzipped, which Spark tells by the name. Add .gz to it.")
    return zlib.decompressobj(wbits=31).decompress(head, size)
