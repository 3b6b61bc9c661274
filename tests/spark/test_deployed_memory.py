"""The memory settings of the scripts in deploy/, tried on a real executor and in a pod's spec."""

import os
import subprocess
import time
from contextlib import suppress

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from py4j.java_gateway import JavaGateway

from benchmarks.inputs import generate
from slabscan.sklearn import DBSCAN

from .frames import table
from .servers import ROOT, SPARK_BIN, running, standalone_cluster

pytestmark = pytest.mark.processes

MIB = 1 << 20
LIBRARIES = 300 * MIB  # for each Python process, as docs/sizing.md says
JVM_OVERHEAD = 0.1  # of the heap: what Spark allows for the JVM itself by default
ROWS, DIMENSIONS = 2_000_000, 8


def settings_of(script, directory):
    """Runs the script with a spark-submit that only prints its arguments."""
    printer = directory / "spark-submit"
    printer.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    printer.chmod(0o755)
    required = ["ARCHIVE", "DATA_CLAIM", "IMAGE", "POD_NAME", "POD_NAMESPACE"]
    variables = {**dict.fromkeys(required, "unused"), "POD_IP": "127.0.0.1"}
    variables["PATH"] = f"{directory}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output([ROOT / "deploy" / script], env=variables, text=True)
    *options, _job = printed.splitlines()
    settings = {}
    for flag, value in zip(options[::2], options[1::2], strict=True):
        if flag == "--conf":
            settings.update([value.split("=", 1)])
        elif flag.startswith(("--executor-", "--driver-")):
            settings["spark." + flag[2:].replace("-", ".")] = value
    return settings


def sizes_of(settings):
    return {
        key: value
        for key, value in settings.items()
        if "memory" in key.lower() or key == "spark.executor.cores"
    }


def in_bytes(size):
    return int(size[:-1]) * {"m": MIB, "g": 1024 * MIB}[size[-1]]


def room_for_python(settings, role):
    """Bytes of a YARN container that the JVM leaves."""
    heap = in_bytes(settings[f"spark.{role}.memory"])
    for_jvm = max(384 * MIB, JVM_OVERHEAD * heap)
    extras = [settings.get(f"spark.{role}.{name}") for name in ("memoryOverhead", "pyspark.memory")]
    overhead, python = (in_bytes(extra) if extra else 0 for extra in extras)
    return (overhead or for_jvm) + python - for_jvm


def python_memory(parent):
    resident = 0
    for child in psutil.Process(parent.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            resident += child.memory_info().rss if child.name().startswith("python") else 0
    return resident


def executor_pod_memory(settings):
    """Bytes of the pod's limit, from the code that Spark's Kubernetes scheduler builds it with."""
    gateway = JavaGateway.launch_gateway(classpath=f"{SPARK_BIN.parent}/jars/*", die_on_exit=True)
    try:
        spark, nothing = gateway.jvm.org.apache.spark, gateway.jvm.scala.Option.empty()
        conf, k8s = spark.SparkConf(False), spark.deploy.k8s
        for key, value in settings.items():
            conf.set(key, value)
        profiles = getattr(getattr(spark.resource, "ResourceProfile$"), "MODULE$")
        step = k8s.features.BasicExecutorFeatureStep(
            k8s.KubernetesConf.createExecutorConf(conf, "1", "app", nothing, 0),
            spark.SecurityManager(conf, nothing, None),
            profiles.getOrCreateDefaultProfile(conf),
        )
        limit = step.configurePod(k8s.SparkPod.initialPod()).container().getResources().getLimits()
        return int(limit["memory"].getNumericalAmount())
    finally:
        gateway.shutdown()
        gateway.java_process.kill()
        gateway.java_process.wait()


def test_a_kubernetes_pod_has_room_for_the_python_of_every_task(tmp_path):
    settings = settings_of("submit-kubernetes", tmp_path)
    jvm = in_bytes(settings["spark.executor.memory"]) * (1 + JVM_OVERHEAD)
    for_each_task = (executor_pod_memory(settings) - jvm) / int(settings["spark.executor.cores"])
    assert for_each_task >= LIBRARIES + in_bytes(settings["spark.slabscan.taskMemory"])


def test_yarn_and_kubernetes_size_their_executors_alike(tmp_path):
    """So one run below is enough for both. In client mode, the driver's pod sizes the driver."""
    yarn = sizes_of(settings_of("submit-yarn", tmp_path))
    yarn.pop("spark.driver.memoryOverhead", None)
    assert yarn == sizes_of(settings_of("submit-kubernetes", tmp_path))


def test_two_million_rows_of_eight_dimensions_run_and_fit_their_containers(tmp_path):
    sizes = sizes_of(settings_of("submit-yarn", tmp_path))
    points = generate("skewed", ROWS, DIMENSIONS, seed=1)
    pq.write_table(pa.table(table(points)), tmp_path / "in.parquet")
    cores, heap = sizes["spark.executor.cores"], sizes["spark.executor.memory"]
    options = [
        f"--conf={key}={value}" for key, value in {**sizes, "spark.cores.max": cores}.items()
    ]
    columns = ",".join(f"x{axis}" for axis in range(DIMENSIONS))
    flags = ["--input=in.parquet", "--output=out", "--columns", columns, "--eps=0.5", "--min-pts=5"]
    # One slab of this size is the most that the default plan gives a task.
    flags.append("--slabs=1")
    log, peaks = tmp_path / "driver.log", {"driver": 0, "executor": 0}
    with standalone_cluster(tmp_path) as cluster:
        worker_command = [
            *(SPARK_BIN / "spark-class", "org.apache.spark.deploy.worker.Worker", cluster.url),
            *("--host", "127.0.0.1", "--webui-port", 0, "--work-dir", tmp_path / "work"),
            *("--cores", cores, "--memory", heap),
        ]
        with (
            running(worker_command, tmp_path / "worker.log") as worker,
            running([*cluster.submit(*options), *flags], log) as driver,
        ):
            while driver.poll() is None:
                assert worker.poll() is None
                for role, process in {"driver": driver, "executor": worker}.items():
                    peaks[role] = max(peaks[role], python_memory(process))
                time.sleep(0.1)
    assert driver.returncode == 0, log.read_text()[-3000:]
    for role, peak in peaks.items():
        assert 0 < peak <= room_for_python(sizes, role), role
    rows = pq.read_table(tmp_path / "out", columns=["id", "cluster"]).sort_by("id")
    assert_array_equal(rows["cluster"], DBSCAN(0.5, min_samples=5).fit_predict(points))
