"""Ids that last, in Python, in the job and from night to night."""

import os
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
from numpy.testing import assert_array_equal

import slabscan

from .frames import assert_rows, labels_of
from .servers import ROOT

# By group. With Eps 1 and MinPts 2, each run of whole numbers is a cluster.
BEFORE = {"a": [0, 1, 10, 11, 12, 13, 14, 15, 20, 21, 23, 24, 25, 40, 41], "gone": [0, 1]}
AFTER = {"a": [-9, -8, 0, 1, 10, 11, 13, 14, 15, 20, 21, 22, 23, 24, 25], "b": [0, 1]}
HISTORY = [
    ("a", 5, 2, "new", []),
    ("a", 0, 2, "continued", [0]),
    ("a", 6, 2, "split", [1]),
    ("a", 1, 3, "continued", [1]),
    ("a", 2, 6, "merged", [2, 3]),
    ("a", 3, 0, "ended", [3]),
    ("a", 4, 0, "ended", [4]),
    ("b", 5, 2, "new", []),
    ("gone", 0, 0, "ended", [0]),
]
HISTORY_SCHEMA = "g string, cluster long, size long, status string, previous array<long>"
SHOPLIFTING = 10
OPTIONS = {"eps": 1, "min_pts": 2, "group_by": "g"}
CLUSTER = "cluster --columns x --eps 1 --min-pts 2 --overwrite"


def rows_of(places):
    return pd.DataFrame([(g, x) for g, xs in places.items() for x in xs], columns=["g", "x"])


@pytest.mark.parametrize("slabs", [None, 2])
def test_every_status_with_groups(spark, tmp_path, slabs):
    before, after = (spark.createDataFrame(rows_of(each)) for each in (BEFORE, AFTER))
    slabscan.fit(before, "x", **OPTIONS).model.save(tmp_path / "m")
    found = slabscan.fit(after, "x", previous=tmp_path / "m", slabs=slabs, **OPTIONS)
    found.model.save(tmp_path / "m", overwrite=True)
    assert_rows(found.clusters, HISTORY, HISTORY_SCHEMA)
    assert found.summary.ids == {"new": 2, "split": 1, "merged": 1, "continued": 2, "ended": 3}
    third = slabscan.fit(
        before, "x", previous=slabscan.Model.load(spark, tmp_path / "m"), **OPTIONS
    )
    assert {row.cluster for row in third.rows.where("x = 40 OR g = 'gone'").collect()} == {7, 8}


def test_only_a_model_is_overwritten(spark, tmp_path):
    model = slabscan.fit(spark.createDataFrame(rows_of(BEFORE)), "x", **OPTIONS).model
    model.save(tmp_path / "m")
    with pytest.raises(slabscan.InputError, match="overwrite=True"):
        model.save(tmp_path / "m")
    (tmp_path / "m/thesis.txt").write_text("precious")
    for path in (tmp_path / "m", tmp_path):
        with pytest.raises(slabscan.InputError, match="not written by slabscan"):
            model.save(path, overwrite=True)
    assert (tmp_path / "m/thesis.txt").exists()


@pytest.mark.parametrize("name", ["regions", "places"])
def test_a_model_of_format_1_can_be_the_previous_one(spark, name):
    model = slabscan.Model.load(spark, Path(__file__).parent / "release_0_1_0" / name)
    rows = spark.read.parquet(str(Path(__file__).parent / f"release_0_1_0/{name}.parquet"))
    options = {"metric": model._space.metric, "group_by": model.group_by, "min_pts": 1}
    found = slabscan.fit(rows.drop("cluster"), model.columns, eps=1e-6, previous=model, **options)
    old, new = labels_of(rows), labels_of(found.rows)
    highest = model.core_points.groupBy().max("cluster").first()[0]
    assert ((new == old) | (new > highest))[~np.isnan(new)].all()
    assert set(new[new <= highest]) == set(old[old >= 0])


def test_the_job_rolls_one_model_and_refuses_another_kind(command):
    rows_of(BEFORE).to_parquet("before.parquet")
    rows_of(AFTER).assign(y=0).to_parquet("after.parquet")
    command(f"{CLUSTER} --group-by g --input before.parquet --output out --save-model m")
    line = f"{CLUSTER} --input after.parquet --output out --previous m"
    assert "groups (g)" in command(line, status=2)
    line += " --group-by g"
    assert "columns (x)" in command(f"{line} --columns y", status=2)
    assert "metric (euclidean)" in command(f"{line} --metric manhattan", status=2)
    assert "inside the input" in command(f"{line} --output m", status=2)
    assert "matches no model" in command(f"{line} --previous nowhere/*", status=2)
    assert "3 ended" in command(f"{line} --save-model m --clusters table.csv")
    assert sorted(pd.read_csv("table.csv")["status"]) == sorted(row[3] for row in HISTORY)
    assert "0 new, 0 split, 0 merged, 6 continued" in command(line)


def test_the_nightly_script(command, tmp_path):
    def night(day):
        variables = {**os.environ, "DATA": str(tmp_path), "DAY": day, "DAYS": "2"}
        script = [ROOT / "deploy/nightly", "printf", "%s\\n"]
        flags = subprocess.run(script, env=variables, capture_output=True, text=True, check=True)
        command(CLUSTER, *flags.stdout.splitlines())
        assert len(pd.read_parquet(f"tables/day={day}"))
        return dict(pd.read_parquet(f"clusters/day={day}")[["x", "cluster"]].to_numpy())

    for day, x in {"2026-02-27": 50, "2026-02-28": 30, "2026-03-01": 10}.items():
        Path(f"points/day={day}").mkdir(parents=True)
        pd.DataFrame({"x": [x, x]}).to_parquet(f"points/day={day}/a.parquet")
    assert night("2026-02-27") == {50: 0}
    assert night("2026-02-28") == {50: 0, 30: 1}
    assert night("2026-03-01") == {30: 1, 10: 2}
    assert night("2026-02-28") == {50: 0, 30: 1}


def test_hot_spots_of_shoplifting_keep_their_ids(command, data):
    line = (
        f"cluster --input {data}/real/uk_crime_2025.parquet --columns lat,lon --metric haversine "
        "--eps 200m --min-pts 40 --overwrite --output out --previous models/* "
        "--clusters spots.geojson --report spots.html"
    )
    windows = []
    for first in (1, 2, 3):
        condition = f"crime_type = {SHOPLIFTING} AND month BETWEEN {first} AND {first + 2}"
        command(line, "--save-model", f"models/{first}", "--where", condition)
        windows.append(pd.read_parquet("out").query("cluster >= 0"))
    for earlier, later in pairwise(windows):
        both = earlier.merge(
            later.drop_duplicates(["month", "lat", "lon"]), on=["month", "lat", "lon"]
        )
        kept = (both["cluster_x"] == both["cluster_y"]).mean()
        print(f"{kept:.2%} of {len(both):,} rows kept their id")
        assert kept >= 0.98
    spots = pyogrio.read_arrow("spots.geojson")[1].to_pandas().query("size > 0")
    assert_array_equal(spots["size"], later.groupby("cluster").size())
