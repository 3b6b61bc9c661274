import json
import os
import sys

import pytest
from pyspark.sql import SparkSession

import slabscan
from slabscan.cli import main
from slabscan.commands.spark import QUICK_START, start_spark

from .frames import conf
from .servers import connect_server


def settings_in(home):
    own = {"spark.sql.warehouse.dir": str(home / "warehouse"), "spark.driver.memory": "2g"}
    return own | QUICK_START


@pytest.fixture(scope="session")
def connect_address(request, tmp_path_factory):
    if not request.config.getoption("--connect"):
        pytest.skip("runs with --connect")
    home = tmp_path_factory.mktemp("connect")
    with connect_server(home, settings_in(home)) as address:
        yield address


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    on_executors = {"spark.slabscan.driverRows": "0"}
    if request.config.getoption("--connect"):
        address = request.getfixturevalue("connect_address")
        session = start_spark(address, on_executors, verbose=False)
        yield session
        session.stop()
    else:
        settings = settings_in(tmp_path_factory.mktemp("spark"))
        settings |= on_executors if request.config.getoption("--on-executors") else {}
        yield start_spark("local[2]", settings, verbose=False)
        SparkSession.getActiveSession().stop()


@pytest.fixture(autouse=True)
def _released_labels():
    yield
    slabscan.release()


@pytest.fixture
def on_executors(spark):
    """Keeps even a small input off the driver."""
    with conf(spark, "spark.slabscan.driverRows", 0):
        yield


class Command:
    """Runs the command line in this process, on the tests' Spark, in an empty directory."""

    def __init__(self, directory, capsys):
        self.directory, self.capsys = directory, capsys

    def __call__(self, line, *more, status=0):
        found = main([*line.split(), *map(str, more)])
        out, err = self.capsys.readouterr()
        assert found == status, err
        assert "Traceback" not in err
        return err if status else out

    def summary(self, output="out"):
        name = f"{output}.summary.json" if output.endswith(".csv") else f"{output}/_summary.json"
        return json.loads((self.directory / name).read_text())


@pytest.fixture
def command(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path, capsys)
