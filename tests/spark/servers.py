"""Real Spark processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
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


class Cluster:
    """A standalone master, and workers of one core each."""

    def __init__(self, home, stack, **variables):
        self.home, self.stack, self.variables, self.workers = home, stack, variables, []
        port = free_port()
        self.url = f"spark://127.0.0.1:{port}"
        self._start("master.Master", "--host", "127.0.0.1", "--port", port)
        wait_for(lambda: is_listening(port))

    def fill(self, count=2, memory="2g"):
        """Start workers until that many are alive."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            work = self.home / f"work-{free_port()}"
            options = ["--host", "127.0.0.1", "--cores", 1, "--memory", memory, "--work-dir", work]
            self.workers.append(
                self._start("worker.Worker", self.url, *options, SPARK_LOCAL_DIRS=str(work))
            )

    def submit(self, *options):
        """The command that submits the job, which waits for both workers."""
        waiting = [
            "--conf=spark.cores.max=2",
            "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
        ]
        loopback = ["--conf=spark.driver.host=127.0.0.1", "--conf=spark.ui.enabled=false"]
        return [
            SPARK_BIN / "spark-submit",
            "--master",
            self.url,
            *waiting,
            *loopback,
            *options,
            ROOT / "jobs/cluster.py",
        ]

    def _start(self, role, *options, **variables):
        command = [
            SPARK_BIN / "spark-class",
            f"org.apache.spark.deploy.{role}",
            *options,
            "--webui-port",
            0,
        ]
        no_rest = {
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "SPARK_DAEMON_MEMORY": "256m",
        }
        return self.stack.enter_context(
            running(command, self.home / "daemons.log", **no_rest, **self.variables, **variables)
        )


@contextmanager
def standalone_cluster(home, **variables):
    with ExitStack() as stack:
        yield Cluster(home, stack, **variables)
