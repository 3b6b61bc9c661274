"""Vectors that no cut separates, and that do not fit one task."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import slabscan
from benchmarks.inputs import embeddings
from slabscan.local_clustering.pairs.gpu import Gpu, NoGpu

from .. import oracle
from .frames import assert_labels, conf, labels_of

VECTORS = embeddings(1500, 48, seed=3)
OPTIONS = {"metric": "cosine", "min_pts": 5}


@pytest.fixture
def small_tasks(spark, on_executors):
    with conf(spark, "spark.slabscan.taskMemory", "1m"):
        yield


def frame_of(spark, vectors, groups):
    rows = zip(range(len(vectors)), vectors.tolist(), groups.tolist(), strict=True)
    return spark.createDataFrame(list(rows), "id long, v array<float>, g string")


def test_one_large_group_is_spread_and_so_is_its_prediction(spark, small_tasks):
    groups = np.where(np.arange(1500) < 1400, "large", "small")
    df = frame_of(spark, VECTORS, groups)
    found = slabscan.fit(df, "v", eps=0.2, group_by="g", **OPTIONS)
    labels, is_core = oracle.dbscan_by_group(VECTORS, groups, 0.2, 5, "cosine")
    assert_labels(found.rows, labels, is_core)
    assert max(slab.blocks for slab in found.summary.by_slab) > 1
    assert "pairs of" in str(found.summary)
    assert_array_equal(labels_of(found.model.predict(df)), labels)


def test_the_job_with_auto_says_how_long_it_will_take(command, small_tasks, monkeypatch, capsys):
    monkeypatch.setattr("slabscan.pipeline.spreading.LONG_RUN_SECONDS", 0)
    monkeypatch.setattr("slabscan.progress.Progress.say", lambda _, line: print(line))
    pd.DataFrame({"v": list(VECTORS)}).to_parquet("in.parquet")
    printed = command(
        "cluster --input in.parquet --output out --columns v --metric cosine --eps auto --min-pts 5"
    )
    assert "that takes about" in printed
    expected = oracle.dbscan(VECTORS, command.summary()["eps"], 5, "cosine")[0]
    assert_array_equal(pd.read_parquet("out")["cluster"], expected)


def test_a_gpu_gives_the_same_labels_or_a_clear_error(spark):
    df = frame_of(spark, VECTORS, np.full(1500, ""))
    try:
        Gpu.open()
    except NoGpu:
        with pytest.raises(slabscan.InputError, match="needs an NVIDIA GPU"):
            slabscan.dbscan(df, "v", eps=0.2, device="cuda", **OPTIONS)
    else:
        found = slabscan.dbscan(df, "v", eps=0.2, device="cuda", **OPTIONS)
        assert_labels(found, *oracle.dbscan(VECTORS, 0.2, 5, "cosine"))
