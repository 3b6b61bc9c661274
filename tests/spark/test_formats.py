"""Point clouds, GIS files, workbooks, arrays, and Parquet that Spark refuses."""

import json
import re
import sys
import zipfile
from datetime import datetime
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pytest
import shapely
import xlsxwriter
from numpy.testing import assert_array_equal
from python_calamine import CalamineWorkbook

from slabscan.sklearn import DBSCAN

from .. import oracle
from ..scenes import blobs_in_noise

POINTS = blobs_in_noise(6, 300).round(2) * 0.5
IDS = np.arange(len(POINTS))
RIGHT = oracle.dbscan(POINTS, 1.005, 4)[0]
CLUSTER = "cluster --output out --metric euclidean --eps 1.005 --min-pts 4"


def written(order="n"):
    """In the order of a column, which may be text."""
    rows = pq.read_table("out")
    return rows.take(np.argsort(rows[order].cast(pa.float64())))


def save_with_gdal(path, part=IDS, **options):
    shapes = shapely.to_wkb(shapely.points(POINTS[part]))
    options |= {"geometry_type": "Point", "crs": "EPSG:4326"}
    pyogrio.raw.write(path, shapes, [IDS[part]], ["n"], **options)


def save_las(path, part=IDS):
    header = laspy.LasHeader(point_format=3)
    header.scales, header.offsets = [0.005] * 3, [int(part[0]), -10, 0]
    tile = laspy.LasData(header)
    tile.x, tile.y = POINTS[part].T
    tile.z, tile.intensity = IDS[part] * 0.5, IDS[part]
    tile.write(path)


def save_workbook(path, *sheets):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("about").write(0, 0, "Made by hand")
        day = workbook.add_format({"num_format": "yyyy-mm-dd"})
        for name in sheets:
            sheet = workbook.add_worksheet(name)
            sheet.write(0, 0, "A title")
            sheet.write_row(2, 0, ["n", "X", "Y", "day"])
            for n, (x, y) in enumerate(POINTS):
                sheet.write_row(3 + n, 0, [n, x, y])
                sheet.write_datetime(3 + n, 3, datetime(2026, 3, 10), day)


@pytest.mark.parametrize("name", ["in.geojson", "in.gpkg", "in.shp", "in.shp.zip"])
def test_gis_files_give_geoparquet(command, name):
    save_with_gdal(name.removesuffix(".zip"))
    if name.endswith(".zip"):  # which older versions of GDAL cannot write
        parts = list(Path().glob("in.*"))
        with zipfile.ZipFile(name, "w") as archive:
            for part in parts:
                archive.write(part)
                part.unlink()
    command(f"{CLUSTER} --input {name} --columns geometry")
    rows = written()
    assert_array_equal(rows["cluster"], RIGHT)
    assert_array_equal(shapely.get_coordinates(shapely.from_wkb(rows["geometry"])), POINTS)
    assert json.loads(rows.schema.metadata[b"geo"])["primary_column"] == "geometry"
    unsaid = f"cluster --input {name} --output other --columns geometry --eps 1 --min-pts 4"
    assert "--metric haversine" in command(unsaid, status=2)


def test_a_geopackage_of_two_layers(command):
    save_with_gdal("in.gpkg", IDS[:9], layer="few")
    save_with_gdal("in.gpkg", layer="all")
    line = f"{CLUSTER} --input in.gpkg --columns geometry"
    assert "--layer: few, all" in command(line, status=2)
    command(f"{line} --layer ALL")
    assert_array_equal(written()["cluster"], RIGHT)


def test_gpx_gives_its_track_points_unless_a_layer_is_named(command):
    track = "".join(f'<trkpt lat="{y}" lon="{x}"><ele>1</ele></trkpt>' for x, y in POINTS)
    Path("in.gpx").write_text(
        '<?xml version="1.0"?><gpx version="1.1" creator="a test">'
        f'<wpt lat="1" lon="2"><name>home</name></wpt><trk><trkseg>{track}</trkseg></trk></gpx>'
    )
    command(f"{CLUSTER} --input in.gpx --columns geometry")
    assert_array_equal(written("track_seg_point_id")["cluster"], RIGHT)
    command(f"{CLUSTER} --input in.gpx --columns geometry --layer waypoints --overwrite")
    assert written("cluster")["name"].to_pylist() == ["home"]


@pytest.mark.parametrize("on_driver", [True, False])
def test_a_directory_of_tiles(command, monkeypatch, on_driver):
    if not on_driver:
        monkeypatch.setattr("slabscan.files.conversion.DRIVER_BYTES", 0)
    Path("in").mkdir()
    for name, part in zip(["a.laz", "b.laz", "c.las"], np.array_split(IDS, 3), strict=True):
        save_las(f"in/{name}", part)
    command(f"{CLUSTER} --input in --columns x,y")
    rows = written("intensity")
    assert_array_equal(rows["cluster"], RIGHT)
    assert_array_equal(rows["z"], IDS * 0.5)
    assert {"classification", "gps_time", "red"} < set(rows.column_names)


def test_a_truncated_tile_is_named(command):
    save_las("in.las")
    Path("in.las").write_bytes(Path("in.las").read_bytes()[: -34 * 10])
    assert "in.las" in command(f"{CLUSTER} --input in.las --columns x,y", status=2)


def test_a_missing_library_names_the_extra(command, monkeypatch):
    save_las("in.laz")
    monkeypatch.setitem(sys.modules, "laspy", None)
    monkeypatch.delitem(sys.modules, "slabscan.files.formats.las", raising=False)
    assert "slabscan[geo]" in command(f"{CLUSTER} --input in.laz --columns x,y", status=2)


def test_a_workbook(command):
    save_workbook("in.xlsx", "points")
    assert "'A title'" in command(f"{CLUSTER} --input in.xlsx --columns x,y")
    assert_array_equal(written()["cluster"], RIGHT)
    assert str(written()["day"][0]) == "2026-03-10"
    save_workbook("in.xlsx", "2025", "2026")
    line = f"{CLUSTER} --input in.xlsx --columns x,y --overwrite"
    assert "--sheet: 2025, 2026" in command(line, status=2)
    command(f"{line} --sheet 2026")
    assert len(written()) == len(POINTS)


ROWS = np.column_stack([IDS, POINTS])
RECORDS = np.rec.fromarrays([IDS, *POINTS.T], names="n,x,y")
ARRAYS = {
    "matrix.npy": lambda path: np.save(path, ROWS),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(ROWS, ">f8")),
    "records.npy": lambda path: np.save(path, RECORDS),
    "rows.json": lambda path: Path(path).write_text(json.dumps(ROWS.tolist())),
    "objects.json": lambda path: pd.DataFrame(RECORDS).to_json(path, orient="records", indent=2),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(command, name):
    ARRAYS[name](name)
    command(f"{CLUSTER} --input {name} --columns 2-3")
    rows = pq.read_table("out")
    assert_array_equal(rows.sort_by(rows.column_names[0])["cluster"], RIGHT)


def test_kdist_and_csv_output_need_no_staging(command):
    np.save("in.npy", RECORDS)
    assert "Suggested" in command("kdist --input in.npy --columns x,y --min-pts 4")
    command(f"{CLUSTER} --input in.npy --columns x,y --output out.csv")
    assert_array_equal(pd.read_csv("out.csv")["cluster"], RIGHT)


@pytest.mark.parametrize("columns", ["x,y", "half"])
def test_parquet_with_nanoseconds_and_float16(command, columns):
    times = pd.to_datetime(IDS * 1000)
    halves = (IDS // 4 * 2).astype(np.float16)
    rows = pd.DataFrame(RECORDS).assign(half=halves, t=times, finer=pd.to_datetime(IDS))
    pq.write_table(pa.table(rows), "in.parquet", version="2.6")
    assert "'finer' is written as text" in command(
        f"{CLUSTER} --input in.parquet --columns {columns}"
    )
    assert_array_equal(written()["cluster"], IDS // 4 if columns == "half" else RIGHT)
    assert_array_equal(written()["t"], times)
    assert_array_equal(pd.to_datetime(written()["finer"].to_pandas()), rows["finer"])


@pytest.mark.classic
@pytest.mark.parametrize("name", ["in.laz", "in.shp", "in.csv"])
def test_a_file_system_that_is_not_mounted(spark, command, tmp_path, name):
    save_las("in.laz")
    save_with_gdal("in.shp")
    Path("in.csv").write_text("A title\n" + pd.DataFrame(RECORDS).to_csv(index=False))
    mount = f"formats{name[-3:]}"
    spark.conf.set(f"fs.viewfs.mounttable.{mount}.link./here", tmp_path.as_uri())
    here, columns = f"viewfs://{mount}/here", "geometry" if name == "in.shp" else "x,y"
    command(f"{CLUSTER} --input {here}/{name} --output {here}/out --columns {columns}")
    assert_array_equal(written("intensity" if name == "in.laz" else "n")["cluster"], RIGHT)
    assert command.summary()["skipped"]["lines"] == (name == "in.csv")
    assert (b"geo" in written("cluster").schema.metadata) == (name == "in.shp")


def parquet_points(path):
    rows = pq.read_table(path)
    shapes = rows["geometry"].combine_chunks()
    if pa.types.is_struct(shapes.type):
        return np.column_stack(shapes.flatten()), rows.column_names
    return shapely.get_coordinates(shapely.from_wkb(shapes.to_pylist())), rows.column_names


def las_points(path):
    cloud = laspy.read(path)
    return cloud.xyz, list(cloud.point_format.dimension_names)[3:]


def geojson_points(path):
    features = json.loads(path.read_text())["features"]
    points = np.array([feature["geometry"]["coordinates"][:2] for feature in features])
    return points, ["id", *features[0]["properties"]]


def quakes(path):
    header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_name("quakes").to_python()
    return np.array(rows)[:, :2], header


def columns_of(read, *names):
    return lambda path: (read(path)[list(names)].to_numpy(float), list(read(path)))


PUBLIC = {
    "byte_stream_split_extended.gzip.parquet": (
        "float16_plain,double_plain",
        0.3,
        columns_of(pd.read_parquet, "float16_plain", "double_plain"),
    ),
    "cities_geo.parquet": ("geometry", 5, parquet_points),
    "cities_native.parquet": ("geometry", 5, parquet_points),
    "geography-points.parquet": ("geometry", 9.1, parquet_points),
    "clusterable_data.npy": ("1,2", 0.02, lambda path: (np.load(path), [])),
    "datasets.xlsx": ("lat,long", 0.505, quakes),
    "earthquakes.geojson": ("geometry", 0.5, geojson_points),
    "lamppost.pcd": ("1-3", 0.04, lambda path: (np.loadtxt(path, skiprows=11), [])),
    "simple.las": ("x,y,z", 100, las_points),
    "simple.laz": ("x,y,z", 100, las_points),
    "subway_wkt.csv": ("the_geom", 0.007, columns_of(pd.read_csv, "longitude", "latitude")),
    "us-state-capitals.json": ("lat,lon", 2.5, columns_of(pd.read_json, "lat", "lon")),
}


def test_every_public_file_is_tested(data):
    assert {file.name for file in (data / "formats").iterdir()} == {*PUBLIC, "diamond_ascii.ply"}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_file_clusters_as_its_coordinates_do(command, data, name):
    columns, eps, read = PUBLIC[name]
    points, names = read(data / "formats" / name)
    line = f"{CLUSTER} --columns {columns} --eps {eps} --min-pts 3 --input {data}/formats/{name}"
    expected = DBSCAN(eps, min_samples=3).fit_predict(points)
    assert expected.max() > 0
    command(line)
    command(f"{line} --output out.csv")
    for rows in (pq.read_table("out").to_pandas(), pd.read_csv("out.csv")):
        assert_array_equal(rows["cluster"], expected)
        assert set(names) < set(rows)


def test_a_mesh_is_refused_by_name(command, data):
    line = f"{CLUSTER} --columns 1-3 --input {data}/formats/diamond_ascii.ply"
    assert re.search("PLY .* plyfile", command(line, status=2))
