"""The job on an S3 server, through Spark and Hadoop's own connector."""

import io
import itertools
import json
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector

from slabscan.errors import SlabscanError
from slabscan.files.storage import locate

from ..commits import FILES, assert_never_misleads, finish, recover_through, staged, visible

pytestmark = pytest.mark.s3

CLUSTER = "cluster --columns x --min-pts 2"
# Eps 1 finds three clusters, and Eps 100 one.
POINTS = pa.table({"x": [0.0, 0.5, 10.0, 10.5, 20.0, 20.5]})


def read(store, name):
    with store.open_input_stream(name) as file:
        return file.read()


def visible_files(store, prefix):
    found = store.get_file_info(FileSelector(prefix, recursive=True))
    names = {file.path.removeprefix(f"{prefix}/"): file.path for file in found if file.is_file}
    return {name: read(store, path) for name, path in visible(names).items()}


@contextmanager
def killed_after_writes(count, proxy):
    writes = itertools.count(1)
    with proxy.cutting_off(lambda _: next(writes) >= count):
        try:
            yield
        except SlabscanError:
            if not proxy.is_cut_off:
                raise


def test_a_kill_after_any_write_of_the_commit_is_recovered(spark, proxy, store):
    versions = {}
    for version in ("old", "new"):
        finish(staged(locate(f"s3://lake/{version}", spark), version), version)
        versions[version] = visible_files(store, version)
    old, new = versions.values()
    flags, are_new = itertools.cycle(FILES), []
    for step in itertools.count(1):
        prefix = f"killed-{step}"
        for name, content in old.items():
            with store.open_output_stream(f"{prefix}/{name}") as file:
                file.write(content)
        root = locate(f"s3://lake/{prefix}", spark)
        outputs = staged(root, "new")
        with killed_after_writes(step, proxy):
            finish(outputs, "new")
            if not proxy.is_cut_off:
                break
        assert_never_misleads(visible_files(store, prefix), old, new)
        # The first recovery is killed too, after a number of writes that varies.
        with killed_after_writes(1 + step % 7, proxy):
            recover_through(root, next(flags), spark)
        recover_through(root, next(flags), spark)
        found = visible_files(store, prefix)
        assert found in (old, new)
        are_new.append(found == new)
    assert are_new == sorted(are_new)
    assert set(are_new) == {False, True}


@pytest.mark.parametrize(
    ("last_write", "clusters"), [("/old/core_points/part-", 3), ("/model/core_points/part-", 1)]
)
def test_a_run_with_only_the_local_output_recovers_those_on_s3(
    command, proxy, store, last_write, clusters
):
    pq.write_table(POINTS, "in.parquet")
    prefix, cluster = f"mixed-{clusters}", f"{CLUSTER} --input in.parquet --output out.csv"
    extras = f"--clusters s3://lake/{prefix}/clusters --save-model s3://lake/{prefix}/model"
    command(f"{cluster} {extras} --eps 1")
    with proxy.cutting_off(lambda path: last_write in path):
        assert "halfway" in command(f"{cluster} {extras} --eps 100 --overwrite", status=1)
    assert not Path("out.csv").exists()
    predict = f"predict --input in.parquet --model s3://lake/{prefix}/model --output predicted.csv"
    assert "has not finished" in command(predict, status=2)

    assert "exists already" in command(f"{cluster} --eps 1", status=2)
    command(predict)
    assert pd.read_csv("out.csv")["cluster"].nunique() == clusters
    assert pd.read_csv("predicted.csv")["cluster"].nunique() == clusters
    assert command.summary("out.csv")["clusters"] == clusters
    assert pq.read_table(f"{prefix}/clusters", filesystem=store).num_rows == clusters


def test_credentials_for_the_input_and_the_outputs_parent_are_enough(command, proxy, store):
    for name in ("raw/fixes/2026/a.parquet", "raw/fixes/2025/a.parquet"):
        pq.write_table(POINTS, name, filesystem=store)
    source, parent = "--input s3a://lake/raw/fixes/2026", "s3a://lake/teams/geo"
    outputs = f"--output {parent}/out.csv --save-model {parent}/model --overwrite"
    command(f"{CLUSTER} {source} {outputs} --eps 100")
    command(f"{CLUSTER} {source}/*.parquet {outputs} --eps 1")
    assert {"/lake/raw/fixes/_delta_log", "/lake/teams/geo"} <= set(proxy.denied)
    labels = pd.read_csv(io.BytesIO(read(store, "teams/geo/out.csv")))["cluster"]
    assert sorted(labels) == [0, 0, 1, 1, 2, 2]
    assert json.loads(read(store, "teams/geo/model/_summary.json"))["clusters"] == 3
    left = store.get_file_info(FileSelector("teams/geo", recursive=True))
    assert not [file.path for file in left if file.is_file and ".slabscan-" in file.path]

    unseen = "s3a://lake/raw/fixes/2025"
    assert f"Cannot open {unseen}" in command(
        f"{CLUSTER} --eps 1 --input {unseen} --output out", status=2
    )
    assert "teams/other" in command(
        f"{CLUSTER} --eps 1 {source} --output s3a://lake/teams/other/out", status=2
    )


def test_a_delta_table_is_noticed_with_credentials_for_its_prefix_alone(command, store):
    for name in ("raw/delta/data/a.parquet", "raw/delta/_delta_log/0.checkpoint.parquet"):
        pq.write_table(POINTS, name, filesystem=store)
    assert "--format delta" in command(
        f"{CLUSTER} --eps 1 --input s3a://lake/raw/delta/data --output out", status=2
    )
