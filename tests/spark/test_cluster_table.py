"""The table of clusters, and their outlines."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from numpy.testing import assert_allclose
from pyspark.sql import functions as F

import slabscan

from .. import oracle
from ..scenes import blobs_in_noise
from .frames import assert_rows, frame, table

POINTS = blobs_in_noise(9, 600) * 0.8
CLUSTER = "cluster --input in.parquet --output out --columns x0,x1 --eps 2 --min-pts 5"


@pytest.mark.parametrize(
    ("metric", "eps", "as_vector"),
    [
        *(("euclidean", 2, False), ("manhattan", 2, False), ("chebyshev", 2, False)),
        *(("haversine", 2e5, False), ("cosine", 1e-5, False), ("euclidean", 2, True)),
    ],
)
def test_weight_and_radius(spark, metric, eps, as_vector):
    df = frame(spark, POINTS, w=POINTS[:, 0] / 30)[0].withColumn("v", F.array("x0", "x1"))
    columns = "v" if as_vector else ["x0", "x1"]
    found = slabscan.fit(df, columns, eps=eps, min_pts=5, metric=metric, weight="w")
    rows, clusters = found.rows.toPandas(), found.clusters.collect()
    assert len(clusters) > 1
    for cluster in clusters:
        members = rows[rows["cluster"] == cluster.cluster]
        centre = cluster.v_centre if as_vector else [cluster.x0_centre, cluster.x1_centre]
        distances = oracle.distance_matrix(
            members[["x0", "x1"]].to_numpy(), metric, np.array([centre])
        )
        assert_allclose(
            [cluster.radius, cluster.weight], [distances.max(), members["w"].sum()], 1e-6, 1e-12
        )


def assert_outlined(rows, outlines, keys=("cluster",), axes=("x0", "x1")):
    members = rows.query("cluster >= 0").merge(outlines, on=list(keys), how="left")
    shapes = shapely.from_wkb(members["geometry"].map(bytes))
    assert len(outlines) > 1
    assert shapely.intersects_xy(shapes, *members[list(axes)].to_numpy().T).all()


@pytest.mark.parametrize("slabs", [None, 2])
def test_outlines_with_groups_and_a_scale(spark, slabs):
    df, columns = frame(spark, POINTS * [1, 1000], area=np.resize(["a", "b"], 600))
    found = slabscan.fit(
        df, columns, eps=2, min_pts=5, scale=[1, 1000], group_by="area", slabs=slabs
    )
    outlines = found.outlines.toPandas()
    assert list(outlines) == [*found.clusters.columns, "area_2", "geometry"]
    assert_outlined(found.rows.toPandas(), outlines, ("area", "cluster"))
    assert_allclose(
        outlines["area_2"], shapely.area(shapely.from_wkb(outlines["geometry"].map(bytes)))
    )


def test_the_job_writes_geojson_and_geoparquet(command):
    rows = table(POINTS, t=pd.date_range("2026-03-10", periods=600, freq="s", unit="us"))
    rows["x1"] = (rows["x1"] + 320) % 360 - 180
    rows.rename(columns={"id": 'a "name"'}).to_parquet("in.parquet")
    line = f"{CLUSTER} --metric haversine --eps 200km --time t --within 1d --overwrite"
    command(f"{line} --clusters spots.geojson")
    about, spots = pyogrio.read_arrow("spots.geojson")
    spots = spots.to_pandas().rename(columns={"wkb_geometry": "geometry"})
    assert about["crs"] == "EPSG:4326"
    assert_outlined(pd.read_parquet("out"), spots, axes=("x1", "x0"))
    assert_allclose(spots["t_duration"], (spots["t_end"] - spots["t_start"]).dt.total_seconds())
    command(f"{line} --clusters spots.geoparquet --slabs 2")
    assert pd.read_parquet("spots.geoparquet")["geometry"].tolist() == spots["geometry"].tolist()
    geo = json.loads(pq.read_metadata("spots.geoparquet").metadata[b"geo"])
    assert geo["columns"] == {"geometry": {"encoding": "WKB", "geometry_types": []}}


def test_no_clusters_and_no_outlines(command):
    table(POINTS, z=1).to_parquet("in.parquet")
    assert "Outlines need" in command(f"{CLUSTER} --columns x0,x1,z --clusters a.geojson", status=2)
    command(f"{CLUSTER} --min-pts 999 --clusters a.geojson")
    assert json.loads(Path("a.geojson").read_text()) == {
        "type": "FeatureCollection",
        "features": [],
    }
    command(f"{CLUSTER} --min-pts 999 --clusters a.geoparquet --overwrite")
    assert pq.read_metadata("a.geoparquet").num_rows == 0


def test_the_table_of_clusters(spark):
    df = spark.createDataFrame([("a", x, [x, -x]) for x in (0.0, 1.0, 2.0, 9.0)], ["g", "x", "v"])
    by_column = slabscan.fit(df, "x", eps=1, min_pts=3, group_by="g").clusters
    schema = "cluster long, size long, core_points long, {0}_centre {1}, {0}_min {1}, {0}_max {1}"
    assert_rows(
        by_column, [("a", 0, 3, 1, 1.0, 0.0, 2.0)], "g string, " + schema.format("x", "double")
    )
    by_vector = slabscan.fit(df, "v", eps=1.5, min_pts=3).clusters
    assert_rows(
        by_vector,
        [(0, 3, 1, [1.0, -1.0], [0.0, -2.0], [2.0, 0.0])],
        schema.format("v", "array<double>"),
    )


def test_clusters_across_the_date_line_and_greenwich(spark):
    df = spark.createDataFrame(
        [(10.0, 179.9), (10.0, -179.7), (0.0, -0.1), (0.0, 0.3)], ["lat", "lon"]
    )
    found = slabscan.fit(df, ["lat", "lon"], eps="50km", min_pts=2, metric="haversine").clusters
    longitudes = (
        found.select("lat_centre", "lon_centre", "lon_min", "lon_max").toPandas().to_numpy()
    )
    assert longitudes == pytest.approx(
        np.array([[10, -179.9, 179.9, -179.7], [0, 0.1, -0.1, 0.3]]), abs=1e-3
    )
