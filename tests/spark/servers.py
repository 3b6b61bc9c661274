"""Real Spark processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[2]
SPARK_BIN = Path(pyspark.__file__).parent / "bin"


def environment(**more):
    """Without the marks of a JVM that this process may have started."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**kept, "PATH": path, "SPARK_LOCAL_IP": "127.0.0.1", **more}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    if process.poll() is None:
        top = psutil.Process(process.pid)
        for each in [top, *top.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(arguments, log, **variables):
    with log.open("a") as file:
        process = subprocess.Popen(
            list(map(str, arguments)),
            stdout=file,
            stderr=file,
            cwd=log.parent,
            env=environment(**variables),
        )
    try:
        yield process
    finally:
        kill_tree(process)


@contextmanager
def connect_server(home, settings):
    port = free_port()
    settings = {
        **settings,
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
    }
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    options = [f"--conf={key}={value}" for key, value in settings.items()]
    with running(
        [SPARK_BIN / "spark-submit", "--master=local[2]", *options, "--class", server], home / "log"
    ):
        wait_for(lambda: is_listening(port))
        yield f"sc://127.0.0.1:{port}"
