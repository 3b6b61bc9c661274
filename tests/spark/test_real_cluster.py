"""A standalone cluster whose processes get killed. SLABSCAN_CLUSTER_ROWS sets the size."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from benchmarks.inputs import embeddings, generate
from slabscan.sklearn import DBSCAN

from .frames import table
from .servers import ROOT, environment, kill_tree, running, standalone_cluster, wait_for

pytestmark = pytest.mark.processes

ROWS = int(os.environ.get("SLABSCAN_CLUSTER_ROWS", "2400000"))
FLAGS = ["--columns", "x0,x1", "--eps", "0.1", "--min-pts", "10", "--slabs", "8", "--overwrite"]
# Each moment as the driver's log shows it. Both workers have finished a task of the stage by then.
_TWO_DONE = r".*?Finished task.*?\(2/"
MOMENTS = {
    "shuffle": r"Phase: cluster.*?Submitting \d+ missing tasks from ShuffleMapStage" + _TWO_DONE,
    "clustering": r"Phase: cluster.*?Submitting 8 missing tasks from ResultStage" + _TWO_DONE,
    "between merge and write": "Phase: write",
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    source, points = tmp_path_factory.mktemp("input"), generate("skewed", ROWS, 2, seed=1)
    rows = pa.table(table(points))
    for part in range(6):
        pq.write_table(
            rows.slice(part * ROWS // 6, (part + 1) * ROWS // 6 - part * ROWS // 6),
            source / f"{part}.parquet",
        )
    return source, DBSCAN(0.1, min_samples=10).fit_predict(points)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def job(cluster, source, output, *more):
    cluster.fill()
    quick = "--conf=spark.shuffle.io.maxRetries=0"
    return [*cluster.submit(quick), "--input", source, "--output", output, *FLAGS, *more]


def labels_in(output):
    rows = pq.read_table(output, columns=["id", "cluster"])
    return rows["cluster"].to_numpy()[np.argsort(rows["id"].to_numpy())]


@pytest.mark.parametrize(
    ("moment", "writer"),
    [*((moment, "arrow") for moment in MOMENTS), ("between merge and write", "spark")],
)
def test_a_lost_worker_changes_no_label(cluster, scene, tmp_path, moment, writer):
    log, more = tmp_path / "log", ["--option", "mergeSchema=true"] * (writer == "spark")
    with running(job(cluster, scene[0], tmp_path / "out", "--verbose", *more), log) as driver:
        wait_for(lambda: re.search(MOMENTS[moment], log.read_text(), re.DOTALL), 300)
        kill_tree(cluster.workers[0])
        assert driver.wait(900) == 0, log.read_text()[-3000:]
    assert "Lost executor" in log.read_text()
    assert_array_equal(labels_in(tmp_path / "out"), scene[1])


def test_a_worker_lost_among_the_pairs_of_blocks_changes_no_label(cluster, tmp_path):
    vectors, log = embeddings(12_000, 96, seed=1), tmp_path / "log"
    rows = pa.table({"id": np.arange(len(vectors)), "v": list(vectors)})
    pq.write_table(rows, tmp_path / "in.parquet", row_group_size=3000)
    cluster.fill()
    settings = [
        "spark.shuffle.io.maxRetries=0",
        "spark.slabscan.taskMemory=8m",
        "spark.slabscan.driverRows=0",
    ]
    flags = "--columns v --metric cosine --eps 0.2 --min-pts 5 --verbose"
    flags += " --input in.parquet --output out"
    with running(
        [*cluster.submit(*(f"--conf={each}" for each in settings)), *flags.split()], log
    ) as driver:
        # Four blocks make ten pairs, and no earlier stage has as many tasks.
        pairs = r"Phase: cluster.*?Submitting \d\d missing tasks from ShuffleMapStage" + _TWO_DONE
        wait_for(lambda: re.search(pairs, log.read_text(), re.DOTALL), 300)
        kill_tree(cluster.workers[0])
        assert driver.wait(900) == 0, log.read_text()[-3000:]
    assert "Lost executor" in log.read_text()
    assert_array_equal(
        labels_in(tmp_path / "out"), DBSCAN(0.2, metric="cosine").fit_predict(vectors)
    )


# NumPy under CuPy's name, which notes the device that a task opens.
STAND_IN_FOR_CUPY = """
import pathlib
from types import SimpleNamespace as Some
from numpy import *

def _device(number):
    return Some(use=pathlib.Path(__file__).with_name(f"gpu{number}").touch, mem_info=[1 << 30])

cuda = Some(Device=_device, runtime=Some(getDeviceCount=lambda: 4))
get_default_memory_pool = lambda: Some(free_bytes=int)
"""


def test_a_task_uses_the_gpu_that_spark_gives_it(tmp_path):
    vectors, discovery = embeddings(600, 40, seed=1), tmp_path / "discover"
    pq.write_table(pa.table({"id": np.arange(600), "v": list(vectors)}), tmp_path / "in.parquet")
    (tmp_path / "cupy.py").write_text(STAND_IN_FOR_CUPY)
    discovery.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["3"]}'\n""")
    discovery.chmod(0o755)
    gpu = "-Dspark.worker.resource.gpu"
    settings = [f"spark.{role}.resource.gpu.amount=1" for role in ("executor", "task")]
    settings += [f"spark.executorEnv.PYTHONPATH={tmp_path}", "spark.cores.max=1"]
    flags = "--input in.parquet --output out --columns v --eps 0.6 --min-pts 5 --slabs 1"
    with standalone_cluster(
        tmp_path, SPARK_WORKER_OPTS=f"{gpu}.amount=1 {gpu}.discoveryScript={discovery}"
    ) as own:
        own.fill(1)
        command = [*own.submit(*(f"--conf={each}" for each in settings)), *flags.split()]
        subprocess.run(command, cwd=tmp_path, env=environment(), check=True, timeout=600)
    assert (tmp_path / "gpu3").exists()
    assert_array_equal(labels_in(tmp_path / "out"), DBSCAN(0.6).fit_predict(vectors))


def test_a_killed_driver_leaves_the_old_output_and_a_rerun_succeeds(cluster, scene, tmp_path):
    output = tmp_path / "out"
    output.mkdir()
    old = {"_summary.json": '{"slabscan": "0.1.0"}', "_SUCCESS": "", "part-0.parquet": "old"}
    for name, content in old.items():
        (output / name).write_text(content)
    with running(job(cluster, scene[0], output), tmp_path / "log") as driver:
        wait_for(lambda: any(tmp_path.glob(".out.slabscan-*/new/*")), 300)
        kill_tree(driver)
    assert {file.name: file.read_text() for file in output.iterdir()} == old
    assert list(tmp_path.rglob("_SUCCESS")) == [output / "_SUCCESS"]
    subprocess.run(job(cluster, scene[0], output), env=environment(), check=True)
    assert_array_equal(labels_in(output), scene[1])


@pytest.mark.parametrize(
    ("package", "message"),
    [
        (
            "raise ModuleNotFoundError(\"No module named 'slabscan'\")",
            "An executor's Python has no slabscan",
        ),
        ("__version__ = '0.0.1'", "but an executor has 0.0.1"),
    ],
)
def test_executors_without_this_slabscan_are_named(cluster, scene, tmp_path, package, message):
    Path(tmp_path, "slabscan.py").write_text(package)
    command = job(cluster, scene[0], tmp_path / "out")
    command.insert(1, f"--conf=spark.executorEnv.PYTHONPATH={tmp_path}")
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stdout
    assert "Traceback" not in done.stdout


def test_the_job_and_the_check_of_the_compose_demo(cluster, tmp_path):
    demo = (ROOT / "deploy/compose-demo").read_text().replace("/data/", f"{tmp_path}/")
    flags = re.search(r"jobs/cluster.py (.*?[^\\])\n", demo, re.DOTALL)[1].replace("\\", "").split()
    cluster.fill()
    subprocess.run([*cluster.submit(), *flags], cwd=ROOT, env=environment(), check=True)
    check = [sys.executable, "deploy/check_cities.py", tmp_path / "cities"]
    assert subprocess.run(check, cwd=ROOT, env=environment()).returncode == 0
