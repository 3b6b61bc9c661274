"""A result never lies, and a model or a cluster table never reads the input again."""

import gc
import shutil

import numpy as np
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

import slabscan
from slabscan import InputError
from slabscan.ml import DBSCAN

from .changing import CHANGED, unless_changed, write_points

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("on_executors")]

# Four clusters, at x = 100, 200, 300 and 400.
POINTS = np.column_stack([100 * (1 + np.arange(400) % 4), np.arange(400) / 1000])
FIT = {"columns": ["x", "y"], "eps": 1, "min_pts": 3}


@pytest.fixture
def file(tmp_path):
    write_points(tmp_path / "points/a.parquet", POINTS)
    return tmp_path / "points/a.parquet"


@pytest.fixture
def df(spark, file):
    return spark.read.parquet(str(file.parent))


def clusters_by_x(rows):
    return {tuple(row) for row in rows.where("x > 50").select("x", "cluster").distinct().collect()}


RIGHT = {(100.0, 0), (200.0, 1), (300.0, 2), (400.0, 3)}


def test_an_insert_never_shifts_the_numbers(spark, file):
    spark.sql(f"CREATE TABLE fixes (x double, y double) USING parquet LOCATION '{file.parent}'")
    try:
        rows = slabscan.dbscan(spark.table("fixes"), **FIT, slabs=2)
        spark.sql("INSERT INTO fixes SELECT 0, id / 10 FROM range(5)")
        assert unless_changed(lambda: clusters_by_x(rows)) in (RIGHT, None)
    finally:
        spark.sql("DROP TABLE fixes")


@pytest.mark.parametrize("slabs", [1, 4])
@pytest.mark.parametrize("lost", [100, 400])
def test_a_recomputed_stage_that_lost_a_whole_cluster_is_never_used(spark, df, file, slabs, lost):
    rows = slabscan.dbscan(df, **FIT, slabs=slabs)
    write_points(file, np.where(POINTS[:, :1] == lost, np.nan, POINTS))
    assert clusters_by_x(rows.dropna()) == {pair for pair in RIGHT if pair[0] != lost}
    spark.catalog.clearCache()
    with pytest.raises(Exception, match=CHANGED):
        rows.collect()


def test_a_filter_on_the_current_time(spark):
    """Each query keeps another part of the rows."""
    df = spark.range(4000).selectExpr("100d * (1 + id % 4) x", "id / 4000 y")
    df = df.where("xxhash64(y, current_timestamp()) % 100 != 0")
    slabscan.dbscan(df, **FIT, slabs=2).createOrReplaceTempView("labelled")
    gc.collect()
    assert unless_changed(lambda: clusters_by_x(spark.table("labelled"))) in (RIGHT, None)


def test_random_coordinates(spark):
    chance = F.udf(lambda: __import__("random").random(), "double").asNondeterministic()
    rows = slabscan.dbscan(spark.range(10).select(chance().alias("x")), "x", eps=1, min_pts=1)
    with pytest.raises(Exception, match=CHANGED):
        rows.collect()


def test_a_file_that_is_rewritten_at_the_same_size(df, file):
    rows = slabscan.dbscan(df, **FIT)
    write_points(file, POINTS[::-1])
    assert clusters_by_x(rows) == RIGHT
    write_points(file, POINTS + 7)
    with pytest.raises(Exception, match=CHANGED):
        rows.collect()


@pytest.mark.parametrize("use", ["join", "view"])
def test_labels_are_computed_once_until_they_are_released(spark, df, file, use):
    if use == "join":
        rows = spark.range(1).join(slabscan.dbscan(df, **FIT, slabs=2))
    else:
        slabscan.dbscan(df, **FIT, slabs=2).createOrReplaceTempView("labelled")
        rows = spark.table("labelled")
    gc.collect()
    # Every row still has a label, but clustering again would see that a point has gone.
    write_points(file, [POINTS[1], *POINTS[1:]])
    assert clusters_by_x(rows) == RIGHT
    slabscan.release()
    with pytest.raises(Exception, match=CHANGED):
        clusters_by_x(rows)


def test_a_released_result_is_still_right(df):
    found = slabscan.fit(df.repartition(3), **FIT, slabs=2)
    slabscan.release(found)
    assert clusters_by_x(found.rows) == RIGHT
    with pytest.raises(InputError, match="not a DataFrame derived"):
        slabscan.release(found.rows.select("x"))


@pytest.mark.classic
def test_nothing_stays_cached_but_the_labels(spark, df):
    def cached():
        return spark._jsparkSession.sharedState().cacheManager().isEmpty() is False

    spark.catalog.clearCache()
    one, other = (slabscan.dbscan(df.repartition(2), **FIT, slabs=2) for _ in range(2))
    slabscan.release(one)
    assert cached()
    slabscan.release(other)
    assert not cached()
    DBSCAN(eps=1, minPts=3, featuresCol="x").fit(df)
    with pytest.raises(slabscan.PartitioningError):
        slabscan.dbscan(df.repartition(2), **FIT, slabs=900)
    assert not cached()


@pytest.mark.parametrize("kept_on", ["driver", "executors"])
def test_a_model_and_a_cluster_table_outlive_the_input(spark, df, file, monkeypatch, kept_on):
    if kept_on == "executors":
        monkeypatch.setattr("slabscan.engine.snapshots.MOST_VALUES_ON_DRIVER", 0)
    found = slabscan.fit(df, **FIT)
    model, clusters = found.model, found.clusters.collect()
    estimated = DBSCAN(eps=1, minPts=3, featuresCol="x", predictionCol="cluster").fit(df)
    shutil.rmtree(file.parent)
    spark.catalog.clearCache()
    new = spark.createDataFrame(POINTS[:4].tolist(), ["x", "y"])
    assert found.clusters.collect() == clusters
    assert clusters_by_x(estimated.transform(new)) == RIGHT
    model.save(str(file.parent))
    assert_df_equality(
        slabscan.Model.load(spark, str(file.parent)).core_points,
        model.core_points,
        ignore_row_order=True,
        ignore_nullable=True,
    )
    assert clusters_by_x(model.predict(new)) == RIGHT


@pytest.mark.parametrize("part", ["model", "clusters"])
@pytest.mark.parametrize("change", ["lost a row", "deleted"])
def test_neither_is_made_from_an_input_that_has_changed(df, file, part, change):
    found = slabscan.fit(df, **FIT)
    if change == "deleted":
        file.unlink()
    else:
        write_points(file, [POINTS[4], *POINTS[1:]])
    with pytest.raises(InputError, match="input has changed"):
        getattr(found, part)
