import json
import os
import sys

import pytest
from pyspark.sql import SparkSession

from slabscan.cli import main
from slabscan.commands.spark import start_spark

from .servers import connect_server


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    home = tmp_path_factory.mktemp("spark")
    settings = {"spark.sql.warehouse.dir": str(home / "warehouse"), "spark.driver.memory": "2g"}
    # Small inputs run on the driver in the plain run, and on the executors under Connect and 3.5.
    if request.config.getoption("--connect"):
        with connect_server(home, settings) as address:
            session = start_spark(address, {"spark.slabscan.driverRows": "0"}, verbose=False)
            yield session
            session.stop()
    else:
        yield start_spark("local[2]", settings, verbose=False)
        SparkSession.getActiveSession().stop()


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
