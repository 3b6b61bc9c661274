"""The programs as users start them."""

import json
import os
import pty
import shutil
import subprocess
import sys

import psutil
import pytest

from .servers import ROOT, SPARK_BIN, environment

pytestmark = pytest.mark.processes

PLACES = ["--columns", "lat,lon", "--metric", "haversine"]
CITIES = ["--input", ROOT / "examples/cities.csv", *PLACES, "--eps", "100km", "--min-pts", "5"]


def test_spark_submit_labels_all_uk_crime_in_its_default_driver(data, tmp_path):
    source = data / "real/uk_crime_2025.parquet"
    flags = ["--input", source, "--output", "crimes", *PLACES, "--eps", "200m", "--min-pts", "50"]
    command = [SPARK_BIN / "spark-submit", ROOT / "jobs/cluster.py", *flags]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=True
    )
    assert " INFO " not in done.stderr + done.stdout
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


def test_from_a_wheel_with_no_home_and_nowhere_to_cache(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "out", "build")
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    (tmp_path / "tmp").mkdir()
    nowhere = {
        "HOME": "/dev/null",
        "XDG_CACHE_HOME": "",
        "SLABSCAN_CACHE": "",
        "TMPDIR": str(tmp_path / "tmp"),
    }
    variables = environment(PYTHONPATH=str(tmp_path / "site"), **nowhere)
    command = [
        tmp_path / "site/bin/slabscan",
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
