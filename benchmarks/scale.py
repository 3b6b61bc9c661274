"""200 million points on a standalone cluster of two one-core workers, checked in windows."""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow.dataset

from tests import oracle
from tests.spark.servers import environment, standalone_cluster

from .measuring import SEED, WORK, heading, resident_bytes, row, timed, watching
from .tables import EPS, MIN_PTS, skewed_table

SIZES = (20_000_000, 200_000_000)
WORKER_BYTES = 4 * 10**9
WINDOWS, WINDOW_POINTS = 24, 2_000


def run():
    heading(
        "Two one-core workers of 4 GB each, and a 2 GB driver",
        "Rows",
        "Seconds",
        "Seconds per million",
        "Slabs",
        "Clusters",
        "Worker's peak (GB)",
        "Points checked",
        "Phases (s)",
    )
    with tempfile.TemporaryDirectory(dir=WORK) as home, standalone_cluster(Path(home)) as cluster:
        cluster.fill(memory="2g")
        for rows in SIZES:
            # A smaller Eps for more points keeps the neighbourhoods the same.
            eps, output = EPS * (SIZES[0] / rows) ** 0.5, WORK / "out"
            shutil.rmtree(output, ignore_errors=True)
            flags = [
                "--input",
                skewed_table("narrow", rows),
                "--output",
                output,
                "--columns",
                "x,y",
                "--eps",
                eps,
                "--min-pts",
                MIN_PTS,
            ]
            command = list(map(str, [*cluster.submit("--driver-memory=2g"), *flags]))
            with watching(lambda: largest_worker(cluster)) as peaks:
                seconds = timed(
                    partial(
                        subprocess.run,
                        command,
                        env=environment(),
                        stdout=subprocess.DEVNULL,
                        check=True,
                    )
                )
            summary = json.loads((output / "_summary.json").read_text())
            phases = ", ".join(f"{name} {taken:.0f}" for name, taken in summary["seconds"].items())
            checked = check_windows(output, rows, eps)
            row(
                f"{rows:,}",
                seconds,
                seconds / rows * 1e6,
                summary["slabs"],
                f"{summary['clusters']:,}",
                max(peaks) / 1e9,
                f"{checked:,}",
                phases,
            )


def largest_worker(cluster):
    """Of the worker, its executor and its Python together. Past the limit a worker is killed."""
    sizes = []
    for worker in cluster.workers:
        with suppress(psutil.NoSuchProcess):
            sizes.append(resident_bytes(psutil.Process(worker.pid)))
            if sizes[-1] > WORKER_BYTES:
                worker.kill()
    return max(sizes, default=0)


def check_windows(output, rows, eps):
    """Compares the points well inside some windows with the oracle, and counts them."""
    dataset = pyarrow.dataset.dataset(output)
    assert dataset.count_rows() == rows
    some = dataset.head(10**6, columns=["x", "y"]).to_pandas().to_numpy()
    centres = some[np.random.default_rng(SEED).choice(len(some), WINDOWS)]
    rank = round(WINDOW_POINTS * len(some) / rows)
    reaches = [np.partition(np.abs(some - centre).max(axis=1), rank)[rank] for centre in centres]
    windows = [[] for _ in centres]
    for batch in dataset.to_batches(columns=["x", "y", "cluster", "is_core"]):
        columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
        for found, (x, y), reach in zip(windows, centres, reaches, strict=True):
            strip = np.flatnonzero((columns[0] >= x - reach) & (columns[0] <= x + reach))
            inside = strip[np.abs(columns[1][strip] - y) <= reach]
            found.append(np.column_stack([column[inside] for column in columns]))
    return sum(
        check_window(np.concatenate(found), centre, reach, eps)
        for found, centre, reach in zip(windows, centres, reaches, strict=True)
    )


def check_window(window, centre, reach, eps):
    points, labels, is_core = window[:, :2], window[:, 2], window[:, 3] == 1
    expected, expected_core = oracle.dbscan(points, eps, MIN_PTS)
    inner = np.abs(points - centre).max(axis=1) <= reach - 2 * eps
    assert np.array_equal(is_core[inner], expected_core[inner])
    assert np.array_equal(labels[inner] < 0, expected[inner] < 0)
    for cluster in np.unique(expected[inner & (expected >= 0)]):
        (label,) = np.unique(labels[inner & (expected == cluster)])
        # Only a cluster that nears the edge can be joined to another outside the window.
        assert not inner[expected == cluster].all() or np.array_equal(
            labels == label, expected == cluster
        )
    return int(inner.sum())
