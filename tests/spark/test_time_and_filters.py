"""Space and time, the least cluster size, and a condition on the rows."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import slabscan
from slabscan.ml import DBSCAN, DBSCANModel

from .. import oracle
from .frames import assert_labels, frame, labels_of, table

RANDOM = np.random.default_rng(8)
PLACES, TENTHS = RANDOM.integers(8, size=(400, 2)), RANDOM.integers(60, size=400)
# Tenths of a second, which a double cannot hold exactly.
TIMES = pd.Timestamp("2026-03-10") + pd.to_timedelta(TENTHS * 100, "ms")
RIGHT = oracle.dbscan(PLACES, 1, 4, times=TENTHS, within=3)
IN_TIME = {"eps": 1, "min_pts": 4, "time": "t", "within": "0.3s"}
CLUSTER = "cluster --columns x0,x1 --eps 1 --min-pts 4 --time t --within 0.3"


@pytest.fixture
def fixes(spark):
    return frame(spark, PLACES, t=TIMES)[0]


@pytest.mark.parametrize("slabs", [None, 3])
def test_in_a_dataframe_with_a_model(spark, fixes, tmp_path, slabs):
    found = slabscan.fit(fixes, ["x0", "x1"], slabs=slabs, **IN_TIME)
    assert_labels(found.rows, *RIGHT)
    found.model.save(tmp_path / "model")
    model = slabscan.Model.load(spark, tmp_path / "model")
    assert_array_equal(
        labels_of(model.predict(fixes.withColumnRenamed("t", "u"), time="u")), RIGHT[0]
    )
    largest = found.clusters.orderBy(F.desc("size"), "cluster").toPandas().iloc[0]
    theirs = TIMES[RIGHT[0] == largest["cluster"]]
    assert (largest["t_start"], largest["t_end"]) == (theirs.min(), theirs.max())
    assert largest["t_duration"] == theirs.max() - theirs.min()


@pytest.mark.parametrize("name", ["in.parquet", "in.csv"])
def test_in_the_job_with_groups_weights_and_a_missing_time(command, name):
    groups, weights = np.arange(400) % 2, np.resize([1, 2, 3], 400)
    rows = table(PLACES, t=TIMES.as_unit("us"), g=groups, w=weights)
    rows = pd.concat([rows, rows[:1].assign(id=400, t=pd.NaT)])
    getattr(rows, f"to_{name[3:]}")(name, index=False)
    command(f"{CLUSTER} --input {name} --output out --group-by g --weight w --save-model m")
    command(f"predict --input {name} --model m --output again.csv")
    for found in (pd.read_parquet("out")["cluster"], pd.read_csv("again.csv")["cluster"]):
        assert np.isnan(found[400])
        for theirs in (groups == 0, groups == 1):
            expected = oracle.dbscan(
                PLACES[theirs], 1, 4, "euclidean", weights[theirs], TENTHS[theirs], 3
            )
            assert_array_equal(found[:400][theirs], expected[0])


def test_the_estimator_takes_a_time_a_scale_and_a_least_size(fixes, tmp_path):
    rows = fixes.withColumn("features", array_to_vector(F.array(F.col("x0") * 4, "x1")))
    estimator = DBSCAN(eps=1, minPts=4, scale=[4, 1], timeCol="t", within=0.3, minClusterSize=9)
    estimator.setPredictionCol("cluster").fit(rows).save(str(tmp_path / "m"))
    labels, _ = oracle.without_small_clusters(*RIGHT, 9)
    assert 0 < labels.max() < RIGHT[0].max()
    found = labels_of(DBSCANModel.load(str(tmp_path / "m")).transform(rows))
    assert_array_equal(found[RIGHT[1]], labels[RIGHT[1]])


def test_auto_takes_what_kdist_suggests_in_time(fixes):
    options = {"min_pts": 4, "time": "t", "within": timedelta(seconds=0.3)}
    curve = slabscan.kdist(fixes, ["x0", "x1"], **options)
    is_in_time = np.abs(TENTHS[:, None] - TENTHS) <= 3
    distances = np.where(is_in_time, oracle.distance_matrix(PLACES), np.inf)
    assert curve.distances.max() == np.sort(distances)[:, 3].max()
    assert f"eps={curve.eps:g}" in repr(curve)
    found = slabscan.dbscan(fixes, ["x0", "x1"], eps="auto", slabs=2, **options)
    assert_labels(found, *oracle.dbscan(PLACES, curve.eps, 4, times=TENTHS, within=3))


def test_a_time_that_is_a_coordinate_too_is_refused(fixes):
    with pytest.raises(slabscan.InputError, match="Leave it out of the columns"):
        slabscan.dbscan(fixes, ["x0", "t"], **IN_TIME)


def test_where_and_the_least_size_in_a_dataframe(fixes):
    found = slabscan.fit(fixes, ["x0", "x1"], where="id < 300", min_cluster_size=7, **IN_TIME)
    expected = oracle.dbscan(PLACES[:300], 1, 4, times=TENTHS[:300], within=3)
    labels, is_core = oracle.without_small_clusters(*expected, 7)
    assert_labels(found.rows, labels, is_core)
    assert [row.size for row in found.clusters.collect()] == np.bincount(labels + 1)[1:].tolist()


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("MAG > 3", ["b", "c"]),
        ("mag IS NULL", ["d"]),
        ("zip = '007' AND n LIKE '1_'", ["a"]),
        ("n >= 9 AND `a name` != 'a'", ["b", "c"]),
    ],
)
def test_where_takes_numbers_in_text_for_numbers(command, condition, kept):
    Path("in.csv").write_text(
        "a name;x;mag;zip;n\na;0,5;2,5;007;10\nb;1;3,5;7;12\nc;2;10;8;9\nd;3;NA;9;1\n"
    )
    command(
        "cluster --input in.csv --output out.csv --columns x --eps 1 --min-pts 1 --where", condition
    )
    rows = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert rows["a name"].tolist() == kept
    assert set(rows["mag"]) <= {"2,5", "3,5", "10", "NA"}


@pytest.mark.parametrize("condition", ["nothing > 3", "id >", "id + 1"])
def test_a_bad_condition_gets_a_short_error(command, condition):
    table(PLACES).to_parquet("in.parquet")
    line = "cluster --input in.parquet --output out --columns x0 --eps 1 --min-pts 1 --where"
    printed = command(line, condition, status=2)
    assert printed.splitlines()[-1].startswith("slabscan: --where cannot use")
