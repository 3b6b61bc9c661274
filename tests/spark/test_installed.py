"""The programs as users start them."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile

import psutil
import pytest

from .servers import ROOT, SPARK_BIN, environment

pytestmark = pytest.mark.processes

PLACES = ["--columns", "lat,lon", "--metric", "haversine"]
CITIES = ["--input", ROOT / "examples/cities.csv", *PLACES, "--eps", "100km", "--min-pts", "5"]
ARRAY_PACKAGES = ["local_clustering", "merge", "partitioning"]
USER_SCRIPT = """
import local_clustering, merge, partitioning
import slabscan
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
rows = slabscan.dbscan(spark.range(100), ["id"], eps=1, min_pts=3, slabs=2).collect()
print(slabscan.__path__[0])
print(local_clustering.OWNER, merge.OWNER, partitioning.OWNER)
print(sorted({row.cluster for row in rows}), len(rows))
"""


def test_spark_submit_labels_all_uk_crime_in_its_default_driver(data, tmp_path):
    source = data / "real/uk_crime_2025.parquet"
    flags = ["--input", source, "--output", "crimes", *PLACES, "--eps", "200m", "--min-pts", "50"]
    command = [SPARK_BIN / "spark-submit", ROOT / "jobs/cluster.py", *flags]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=True
    )
    assert " INFO " not in done.stderr + done.stdout
    assert "FutureWarning" not in done.stderr + done.stdout
    summary = json.loads((tmp_path / "crimes/_summary.json").read_text())
    assert (summary["rows"], summary["clusters"], summary["noise"]) == (3_944_791, 8_455, 970_898)


def test_on_a_terminal_it_shows_progress_and_listens_on_loopback_only(tmp_path):
    screen, terminal = pty.openpty()
    variables = {name: value for name, value in environment().items() if name != "SPARK_LOCAL_IP"}
    command = [sys.executable, "-m", "slabscan", "cluster", *CITIES, "--output", "out.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=variables, stderr=terminal, stdout=subprocess.PIPE, text=True
    ) as job:
        os.close(terminal)
        shown = b""
        while b"open > sample > plan > cluster" not in shown:
            shown += os.read(screen, 4096)
        sockets = [
            each for child in psutil.Process(job.pid).children() for each in child.net_connections()
        ]
        assert "Clusters" in job.communicate()[0]
    os.close(screen)
    addresses = {
        each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"
    }
    assert addresses == {"127.0.0.1"}
    assert b"WARN" not in shown


def test_the_tutorial(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    for folder in ("examples", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    command = ["bash", "-euc", "".join(blocks)]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "1 new, 0 split, 0 merged, 7 continued, 1 ended" in done.stdout
    assert len(json.loads((tmp_path / "out/tutorial/spots.geojson").read_text())["features"]) == 9


def pip(command, *arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", command, "--quiet", "--no-deps", *arguments], check=True
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    home = tmp_path_factory.mktemp("wheel")
    # Files that earlier builds left could fill a gap in the list of packages.
    leftovers = shutil.ignore_patterns(".*", "out", "build", "*.egg-info")
    source = shutil.copytree(ROOT, home / "source", ignore=leftovers)
    pip("wheel", "--no-build-isolation", "--wheel-dir", home, source)
    return next(home.glob("*.whl"))


@pytest.fixture(scope="module")
def site(wheel):
    pip("install", "--target", wheel.parent / "site", wheel)
    return wheel.parent / "site"


def test_the_wheel_holds_every_source_file_and_only_the_name_slabscan(wheel):
    sources = {
        "slabscan/" + path.relative_to(ROOT).as_posix().removeprefix("slabscan/")
        for folder in ["slabscan", *ARRAY_PACKAGES]
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


def test_modules_of_the_user_may_have_the_names_of_our_folders(site, tmp_path):
    for name in ARRAY_PACKAGES:
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'")
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    # Python workers import from the working directory, so they see the user's modules too.
    variables = environment(PYTHONPATH=str(site), PYSPARK_PYTHON=sys.executable)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.splitlines()[-3:] == [str(site / "slabscan"), "user user user", "[0] 100"]


def test_from_a_wheel_with_no_home_and_nowhere_to_cache(site, tmp_path):
    (tmp_path / "tmp").mkdir()
    nowhere = {
        "HOME": "/dev/null",
        "XDG_CACHE_HOME": "",
        "SLABSCAN_CACHE": "",
        "TMPDIR": str(tmp_path / "tmp"),
    }
    variables = environment(PYTHONPATH=str(site), **nowhere)
    command = [
        site / "bin/slabscan",
        "cluster",
        *CITIES,
        "--output",
        "out",
        "--slabs",
        "2",
        "--report",
        "r.html",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True
    )
    assert done.stderr.count("Compiling") == 1
    assert any((tmp_path / "tmp").glob("slabscan-*/*/*.nbc"))
    assert (tmp_path / "r.html").exists()
