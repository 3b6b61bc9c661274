"""HDBSCAN, and several Eps in one run, through each interface."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import slabscan
from slabscan.ml import HDBSCAN, DBSCANModel

from .. import hdbscan_oracle, oracle
from ..scenes import blobs_in_noise
from .frames import conf, frame, labels_of, table

POINTS = (blobs_in_noise(4, 500) * 2).round() / 2
LABELS, PROBABILITIES, BIRTHS = hdbscan_oracle.hdbscan(POINTS, 12, 5, max_eps=6)
OPTIONS = {"min_cluster_size": 12, "min_pts": 5, "max_eps": 6}
CLUSTER = "cluster --input in.parquet --columns x0,x1 --overwrite"
HIERARCHY = f"{CLUSTER} --algorithm hdbscan --min-cluster-size 12 --min-pts 5 --max-eps 6"


def assert_right(rows):
    rows = rows.sort_values("id")
    assert_array_equal(rows["cluster"], LABELS)
    assert_allclose(rows["probability"], PROBABILITIES, atol=1e-8)


@pytest.mark.parametrize("slabs", [None, 3])
def test_in_a_dataframe(spark, slabs):
    df, columns = frame(spark, np.vstack([POINTS, [np.nan, 0]]))
    result = slabscan.hdbscan(df, columns, slabs=slabs, **OPTIONS)
    rows = result.toPandas().sort_values("id")
    assert_right(rows[:-1])
    assert rows[-1:][["cluster", "probability"]].isna().all(axis=None)
    slabscan.release(result)
    assert_right(result.dropna(subset="cluster").toPandas())


def test_the_job_with_everything(command):
    table(POINTS).to_parquet("in.parquet")
    extras = "--slabs 2 --clusters c.geoparquet --report r.html --save-model m"
    printed = command(f"{HIERARCHY} --output out {extras}")
    assert f"each cluster's own, from {min(BIRTHS):g} to {max(BIRTHS):g};" in printed
    assert_right(pd.read_parquet("out"))
    clusters = pd.read_parquet("c.geoparquet")
    assert_allclose(clusters["eps"], BIRTHS)
    outlines = shapely.from_wkb(clusters["geometry"].to_numpy())[LABELS[LABELS >= 0]]
    assert shapely.intersects_xy(outlines, *POINTS[LABELS >= 0].T).all()
    assert "hdbscan" in Path("r.html").read_text()

    table(np.vstack([POINTS, POINTS[:1].repeat(12, 0) - 500])).to_parquet("in.parquet")
    assert "1 new" in command(f"{HIERARCHY} --output out.csv --previous m")
    assert_array_equal(pd.read_csv("out.csv")["cluster"], [*LABELS, *[LABELS.max() + 1] * 12])


def test_a_new_row_joins_within_the_eps_of_its_clusters_birth(spark, tmp_path):
    def rows(points):
        both = frame(spark, np.vstack([points, points]), g=np.repeat(["a", "b"], len(points)))[0]
        return both.withColumn("features", array_to_vector(F.array("x0", "x1")))

    estimator = HDBSCAN(
        minClusterSize=12, minPts=5, maxEps=6, groupCols=["g"], predictionCol="cluster"
    )
    estimator.fit(rows(POINTS)).save(str(tmp_path / "m"))
    new = np.random.default_rng(0).uniform(0, 100, (2000, 2))
    nearest = oracle.predict(new, POINTS, LABELS, LABELS >= 0, np.inf)
    distances = oracle.distance_matrix(new, others=POINTS[LABELS >= 0]).min(axis=1)
    expected = np.where(distances <= np.take(BIRTHS, nearest), nearest, -1)
    assert ((expected < 0) & (distances < max(BIRTHS))).any()
    found = DBSCANModel.load(str(tmp_path / "m")).transform(rows(new))
    assert_array_equal(labels_of(found), [*expected, *expected])


def test_too_much_for_one_task_is_refused_with_a_value_that_works(spark):
    df, columns = frame(spark, blobs_in_noise(4, 6000))
    with conf(spark, "spark.slabscan.taskMemory", "1m"):
        with pytest.raises(slabscan.PartitioningError, match="Without `max_eps`") as error:
            slabscan.hdbscan(df, columns, min_cluster_size=20)
        max_eps = re.search(r"max_eps=(\S+) would work", str(error.value))[1]
        found = slabscan.fit(df, columns, algorithm="hdbscan", min_cluster_size=20, max_eps=max_eps)
    assert found.summary.slabs > 1


@pytest.mark.parametrize("rows", [0, 3])
def test_no_clusters(spark, rows):
    found = slabscan.fit(spark.range(rows), "id", algorithm="hdbscan", min_cluster_size=5)
    assert found.rows.where("cluster = -1 AND probability = 0").count() == rows
    assert found.clusters.count() == 0
    assert found.model.predict(spark.range(1)).first().cluster == -1


def assert_three_eps(rows):
    rows = rows.sort_values("id")
    for number, eps in enumerate([2, 1, 4], 1):
        labels, is_core = oracle.dbscan(POINTS, eps, 5)
        assert_array_equal(rows[f"cluster_{number}"], labels)
        assert_array_equal(rows[f"is_core_{number}"], is_core)


def test_several_eps_in_a_dataframe(spark):
    found = slabscan.fit(*frame(spark, POINTS), eps=[2, 1, 4], min_pts=5, slabs=2)
    assert_three_eps(found.rows.toPandas())
    with pytest.raises(slabscan.InputError, match="need one Eps"):
        found.model  # noqa: B018


def test_several_eps_in_the_job(command):
    table(POINTS).to_parquet("in.parquet")
    printed = command(
        f"{CLUSTER} --eps 2,1,4 --min-pts 5 --output out --clusters c.geoparquet --report r.html"
    )
    assert_three_eps(pd.read_parquet("out"))
    clusters = pd.read_parquet("c.geoparquet")
    for compared in command.summary()["by_eps"]:
        sizes = np.bincount(oracle.dbscan(POINTS, compared["eps"], 5)[0] + 1)
        assert_array_equal(clusters[clusters["eps"] == compared["eps"]]["size"], sizes[1:])
        assert (compared["noise"], compared["largest_share"]) == (sizes[0], sizes[1:].max() / 500)
        assert f"Eps {compared['eps']:g}: {len(sizes) - 1} clusters" in printed
    assert 'id="compared"' in Path("r.html").read_text()
