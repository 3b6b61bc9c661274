import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler

import slabscan
from slabscan.ml import DBSCAN
from slabscan.points.table import Table
from slabscan.progress import Progress
from slabscan.settings import Spelling

from .. import oracle
from ..scenes import blobs_in_noise, three_densities
from .frames import conf, frame, labels_of, table

POINTS = blobs_in_noise(5, 1500) * 0.9
TRAINING, NEW = POINTS[:1000], POINTS[1000:]


@pytest.mark.parametrize(
    ("metric", "eps"), [("euclidean", 1.5), ("manhattan", 2), ("cosine", 1e-6), ("haversine", 1e5)]
)
def test_predict_against_the_oracle_in_several_slabs(spark, tmp_path, metric, eps):
    df, columns = frame(spark, TRAINING)
    slabscan.fit(df, columns, eps=eps, min_pts=5, metric=metric).model.save(str(tmp_path / "m"))
    labels, is_core = oracle.dbscan(TRAINING, eps, 5, metric)
    with conf(spark, "spark.slabscan.taskMemory", "200k"):
        found = slabscan.Model.load(spark, str(tmp_path / "m")).predict(frame(spark, POINTS)[0])
    assert_array_equal(
        labels_of(found), [*labels, *oracle.predict(NEW, TRAINING, labels, is_core, eps, metric)]
    )


def test_a_per_slab_model_gives_its_training_labels_back(spark, tmp_path):
    df, columns = frame(spark, three_densities(1, counts=(1500, 500, 400))[0])
    found = slabscan.fit(df, columns, eps="per-slab", min_pts=8, slabs=4)
    found.model.save(str(tmp_path / "m"))
    assert_array_equal(
        labels_of(slabscan.Model.load(spark, str(tmp_path / "m")).predict(df)),
        labels_of(found.rows),
    )


def test_the_commands_with_groups_a_scale_and_another_file_format(command):
    rows = table(TRAINING * [1, 50], g=np.arange(1000) % 2)
    rows.to_parquet("in.parquet")
    pd.concat([rows, rows[:1].assign(g=9), rows[:1].assign(x0=np.nan)]).rename(
        columns={"x1": "y"}
    ).to_csv("new.csv", index=False)
    command(
        "cluster --input in.parquet --output a.csv --columns x0,x1 --scale 1,50 "
        "--group-by g --eps 2 --min-pts 4 --save-model m"
    )
    predict = "predict --model m --input new.csv --output b.csv"
    assert "no column 'x1'" in command(predict, status=2)
    assert "has 2 coordinate(s)" in command(f"{predict} --columns y", status=2)
    assert "no model at" in command(f"{predict} --model a.csv", status=2)
    assert "inside the input" in command(f"{predict} --output m --overwrite", status=2)
    command(f"{predict} --columns x0,y")
    assert_array_equal(
        pd.read_csv("b.csv")["cluster"], [*pd.read_csv("a.csv")["cluster"], -1, np.nan]
    )
    assert (command.summary("b.csv")["rows"], command.summary("b.csv")["missing"]) == (1002, 1)


def test_a_model_without_core_points(spark):
    df, columns = frame(spark, TRAINING[:3])
    assert (
        labels_of(slabscan.fit(df, columns, eps=1, min_pts=9).model.predict(df)).tolist()
        == [-1] * 3
    )


def test_format_version_1_as_the_docs_give_it(spark, tmp_path):
    settings = {
        "format_version": 1,
        "columns": ["x0"],
        "group_by": [],
        "coordinates": ["x0"],
        "metric": "euclidean",
        "scale": [2],
        "regions": {"axis": 0, "cuts": [10], "parts": [{"eps": 1}, {"eps": 4}]},
    }
    for part in ("settings", "core_points"):
        (tmp_path / part).mkdir()
    (tmp_path / "settings/part-0.txt").write_text(json.dumps(settings))
    pd.DataFrame({"x0": [0.0, 40.0], "cluster": [0, 1]}).to_parquet(
        tmp_path / "core_points/part-0.parquet"
    )
    found = slabscan.Model.load(spark, str(tmp_path)).predict(
        frame(spark, np.array([[2], [3], [48], [49]]))[0]
    )
    assert labels_of(found).tolist() == [0, -1, 1, -1]
    # The row lies on the cut, so it has the larger Eps, and it is counted once.
    pd.DataFrame({"x0": [26.0], "cluster": [7]}).to_parquet(tmp_path / "core_points/part-0.parquet")
    model, row = slabscan.Model.load(spark, tmp_path), Table(frame(spark, np.array([[20]]))[0])
    on_the_cut = model._run(
        model._point_columns(row, None, None, None, Spelling()), "cluster", Progress()
    )
    assert (labels_of(on_the_cut.rows).tolist(), on_the_cut.totals.rows) == ([7], 1)
    Path(tmp_path / "settings/part-0.txt").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(slabscan.InputError, match="newer slabscan"):
        slabscan.Model.load(spark, str(tmp_path))


@pytest.mark.parametrize("name", ["regions", "places"])
def test_a_model_of_the_first_release_predicts_as_it_did(spark, name):
    stored = Path(__file__).parent / "release_0_1_0"
    rows = spark.read.parquet(str(stored / f"{name}.parquet"))
    found = slabscan.Model.load(spark, str(stored / name)).predict(rows.drop("cluster"))
    assert len(set(labels_of(rows))) > 3
    assert_array_equal(labels_of(found), labels_of(rows))


@pytest.mark.parametrize("small", ["model", "rows"])
def test_only_one_side_is_small_enough_for_the_driver(spark, small):
    model = slabscan.fit(*frame(spark, TRAINING), eps=1.5, min_pts=5).model
    labels = oracle.dbscan(TRAINING, 1.5, 5)[0]
    count = 1000 if small == "model" else 10
    with conf(spark, "spark.slabscan.driverRows", 999 if small == "model" else 10):
        assert_array_equal(
            labels_of(model.predict(frame(spark, TRAINING[:count])[0])), labels[:count]
        )


def test_in_a_pipeline_that_saves_and_loads(spark, tmp_path):
    df, columns = frame(spark, TRAINING)
    Pipeline(
        stages=[VectorAssembler(inputCols=columns, outputCol="features"), DBSCAN(eps=1.5, minPts=5)]
    ).save(str(tmp_path / "a"))
    Pipeline.load(str(tmp_path / "a")).fit(df).save(str(tmp_path / "b"))
    found = (
        PipelineModel.load(str(tmp_path / "b"))
        .transform(df)
        .withColumnRenamed("prediction", "cluster")
    )
    assert_array_equal(labels_of(found), oracle.dbscan(TRAINING, 1.5, 5)[0])
