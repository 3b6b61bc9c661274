"""Points in one column, and coordinates that are parts of a column."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from numpy.testing import assert_array_equal

import slabscan

from .. import oracle
from ..scenes import blobs_in_noise
from .frames import labels_of

# So far north that swapping the two would change the clusters.
LON, LAT = (blobs_in_noise(5, 300) / 20 + [10, 70]).T
SHAPES = shapely.points(LON, LAT)
ON_GLOBE = {"metric": "haversine", "eps": 9000, "min_pts": 4}
RIGHT = oracle.dbscan(np.column_stack([LAT, LON]), 9000, 4, metric="haversine")[0]
CLUSTER = "cluster --metric haversine --eps 9km --min-pts 4"
PROJECTED = {"type": "ProjectedCRS", "name": "OSGB36 / British National Grid"}

COLUMNS = {
    "wkb": pa.array(shapely.to_wkb(SHAPES)),
    "hex": pa.array(shapely.to_wkb(SHAPES, hex=True)),
    "wkt": pa.array(shapely.to_wkt(SHAPES, rounding_precision=-1)),
    "native": pa.StructArray.from_arrays([LON, LAT], ["x", "y"]),
    "location": pa.StructArray.from_arrays([LON, LAT], ["lon", "lat"]),
    "coordinates": pa.array(np.column_stack([LON, LAT]).tolist()),
}
SPELLINGS = [
    *("wkb", "hex", "wkt", "native", "location"),
    *("wkb.y,wkb.x", "Location.LAT,location.lon", "coordinates[1],coordinates[0]"),
]


def save(path, column="wkb", **described):
    """As GeoParquet, if the column is described."""
    rows = pa.table({"id": range(len(LAT)), **COLUMNS})
    if described:
        columns = {column: {"geometry_types": ["Point"], **described}}
        geo = {"version": "1.1.0", "primary_column": column, "columns": columns}
        rows = rows.replace_schema_metadata({"geo": json.dumps(geo)})
    pq.write_table(rows, path)


def written_labels(path="out"):
    return pq.read_table(path).sort_by("id")["cluster"]


@pytest.fixture
def places(spark, tmp_path):
    save(tmp_path / "places.parquet")
    return spark.read.parquet(str(tmp_path / "places.parquet"))


def test_the_scene_tells_the_axes_apart():
    swapped = oracle.dbscan(np.column_stack([LON, LAT]), 9000, 4, metric="haversine")[0]
    assert RIGHT.max() > 0
    assert not np.array_equal(RIGHT < 0, swapped < 0)


@pytest.mark.parametrize("columns", SPELLINGS)
def test_in_a_dataframe_and_in_the_job(places, command, columns):
    rows = slabscan.dbscan(places, columns.split(","), **ON_GLOBE)
    assert_array_equal(labels_of(rows), RIGHT)
    command(f"{CLUSTER} --input places.parquet --output out --columns {columns}")
    assert_array_equal(written_labels(), RIGHT)
    assert pq.read_table("out").sort_by("id")["wkb"].to_pylist() == COLUMNS["wkb"].to_pylist()
    assert command.summary()["row_access"].startswith("Parquet with Arrow")


def test_points_in_a_text_file(command):
    pd.DataFrame({"id": range(len(LAT)), "WKT": COLUMNS["wkt"]}).to_csv("in.csv", index=False)
    command(f"{CLUSTER} --input in.csv --output out.csv --columns wkt")
    assert_array_equal(pd.read_csv("out.csv")["cluster"], RIGHT)


@pytest.mark.parametrize("value", ["st_geogfromwkb(wkb)", "st_setsrid(st_geomfromwkb(wkb), 4326)"])
def test_sparks_spatial_types(places, value):
    spatial = places.selectExpr("id", f"{value} AS place")
    assert_array_equal(labels_of(slabscan.dbscan(spatial, "place", **ON_GLOBE)), RIGHT)
    with pytest.raises(slabscan.InputError, match='metric="haversine"'):
        slabscan.dbscan(spatial, "place", eps=0.1, min_pts=4)


def test_a_model_and_a_cluster_table_of_points(places, on_executors):
    found = slabscan.fit(places, "wkb", slabs=2, **ON_GLOBE)
    assert {"wkb_y_centre", "wkb_x_max"} < set(found.clusters.columns)
    for columns in (None, "wkt", ["location.lat", "location.lon"]):
        assert_array_equal(labels_of(found.model.predict(places, columns)), RIGHT)


def test_planar_points_keep_their_z_and_empty_ones_get_no_label(spark):
    shapes = ["POINT Z (500 0 0)", "POINT Z (500 0 1)", "POINT Z (500 0 9)", "POINT EMPTY", None]
    rows = spark.createDataFrame(list(enumerate(shapes)), "id long, shape string")
    found = slabscan.dbscan(rows, "shape", eps=1, min_pts=2)
    assert_array_equal(labels_of(found), [0, 0, -1, np.nan, np.nan])


def test_a_late_shape_that_is_no_point(spark, on_executors):
    rows = spark.range(2000).selectExpr("if(id < 1999, 'POINT (500 2)', 'LINESTRING (0 0, 1 1)') g")
    with pytest.raises(slabscan.InputError, match="a LineString, which is no point"):
        slabscan.dbscan(rows, "g", eps=1, min_pts=2)


@pytest.mark.parametrize("flags", ["", "--option mergeSchema=true"])
@pytest.mark.parametrize(("column", "encoding"), [("wkb", "WKB"), ("native", "point")])
def test_geoparquet_stays_geoparquet(spark, command, column, encoding, flags):
    save("in.parquet", column, encoding=encoding)
    for columns in (column, "location.lat,location.lon"):
        command(
            f"{CLUSTER} --input in.parquet --output out --overwrite --columns {columns} {flags}"
        )
        assert_array_equal(written_labels(), RIGHT)
        assert spark.read.parquet(str(Path("out").resolve())).distinct().count() == len(LAT)
        (part,) = Path("out").glob("part-*.parquet")
        geo = json.loads(pq.read_metadata(part).metadata[b"geo"])
        assert (geo["primary_column"], geo["columns"][column]["encoding"]) == (column, encoding)


@pytest.mark.parametrize(
    ("described", "flags", "message"),
    [
        ({"encoding": "WKB"}, "--columns wkb --eps 0.1", "--metric haversine"),
        ({}, "--columns wkt --eps 500", "--metric haversine if they are"),
        ({}, "--columns location --eps 0.1", "--metric haversine"),
        ({"encoding": "WKB", "crs": PROJECTED}, "--columns wkb --metric haversine", "projected"),
        ({"encoding": "polygon"}, "--columns wkb", "no point"),
        ({}, "--columns wkb.x,wkb.y --metric haversine", "as wkb.y,wkb.x"),
        ({}, "--columns coordinates --metric haversine", "coordinates[1],coordinates[0]"),
        ({}, "--columns location.lat,location.z", "Its fields are: lon, lat"),
        (
            {},
            "--columns location.lat,location.lon --metric chebyshev --scale 100,100",
            "only haversine takes metres",
        ),
    ],
)
def test_what_would_go_wrong_unseen_is_refused(command, described, flags, message):
    save("in.parquet", **described)
    line = f"cluster --input in.parquet --output out --eps 1 --min-pts 4 {flags}"
    assert message in command(line, status=2)


def test_files_in_two_coordinate_systems_are_refused(command):
    Path("in").mkdir()
    save("in/a.parquet", encoding="WKB")
    save("in/b.parquet", encoding="WKB", crs=PROJECTED)
    printed = command(f"{CLUSTER} --input in --output out --columns wkb", status=2)
    assert "different coordinate systems" in printed


@pytest.mark.parametrize(
    ("values", "remedy", "keywords"),
    [
        (["01/02/2026", "02/02/2026"], 'date_format="dmy"', {"date_format": "dmy"}),
        (["1,234", "2,000"], 'decimal="comma"', {"decimal": "comma"}),
    ],
)
def test_a_remedy_in_python_is_a_keyword_that_works(spark, values, remedy, keywords):
    rows = spark.createDataFrame(list(enumerate(values)), "id long, v string")
    eps = 86_400 if "date_format" in keywords else 1
    with pytest.raises(slabscan.InputError, match=remedy):
        slabscan.dbscan(rows, "v", eps=eps, min_pts=2)
    assert_array_equal(
        labels_of(slabscan.dbscan(rows, "v", eps=eps, min_pts=2, **keywords)), [0, 0]
    )
