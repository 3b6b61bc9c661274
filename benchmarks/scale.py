"""Large jobs on a standalone cluster of two one-core workers."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from slabscan.sklearn import DBSCAN
from tests import oracle
from tests.spark.servers import environment, kill_tree, standalone_cluster

from .features import HDBSCAN_FLAGS, MAX_EPS
from .inputs import embeddings
from .measuring import SEED, THREADS, WORK, heading, resident_bytes, row, timed, watching
from .on_spark import OUT
from .tables import EPS, MIN_PTS, skewed_table

USUAL_ROWS, MANY_ROWS, MOST_ROWS = 20_000_000, 200_000_000, 1_000_000_000
WORKER_BYTES = 4 * 10**9
WINDOWS, WINDOW_POINTS = 24, 2_000


def run():
    table_heading("DBSCAN")
    with two_workers() as cluster:
        cells = dbscan(cluster, MANY_ROWS, kill_after="cluster")
        after_the_kill = digest(OUT)
    for rows in (MANY_ROWS, MOST_ROWS):
        with two_workers() as cluster:
            undisturbed = dbscan(cluster, rows)
        row(*undisturbed, f"{check_windows(OUT, rows, scaled(EPS, rows)):,} points")
        if rows == MANY_ROWS:
            assert digest(OUT) == after_the_kill
            row(f"{cells[0]}, a worker killed", *cells[1:], "all labels, against the row above")


def dbscan(cluster, rows, **options):
    flags = "--columns", "x,y", "--eps", scaled(EPS, rows), "--min-pts", MIN_PTS
    return measure(cluster, skewed_table("float32", rows), rows, *flags, **options)


def scaled(eps, rows):
    """A smaller Eps for more points keeps the neighbourhoods the same."""
    return eps * (USUAL_ROWS / rows) ** 0.5


def digest(output):
    """Of every row with its labels. Each file of the output has the rows of its input, in order."""
    tables = map(pq.read_table, sorted(output.glob("*.parquet")))
    return [zlib.crc32(column.to_numpy()) for table in tables for column in table.columns]


def hierarchy():
    table_heading("HDBSCAN")
    source, max_eps = skewed_table("float32", MANY_ROWS), scaled(MAX_EPS, MANY_ROWS)
    with two_workers() as cluster:
        cells = measure(cluster, source, MANY_ROWS, *HDBSCAN_FLAGS, "--max-eps", max_eps)
    assert pyarrow.dataset.dataset(OUT).count_rows() == MANY_ROWS
    row(*cells, "the number of rows")


def many_dimensions():
    vectors, source = embeddings(300_000, 384, SEED), WORK / "vectors.parquet"
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pq.write_table(pa.table({"v": column}), source, row_group_size=25_000, use_dictionary=False)
    estimator = DBSCAN(0.25, metric="cosine", n_jobs=THREADS).fit(vectors[:5000])
    in_memory = timed(lambda: estimator.fit(vectors))
    table_heading(f"300,000 x 384, which take {in_memory:.1f} s in memory")
    flags = ["--columns", "v", "--metric", "cosine", "--eps", 0.25, "--min-pts", 5]
    with two_workers() as cluster:
        cells = measure(
            cluster, source, len(vectors), *flags, "--conf=spark.slabscan.taskMemory=700m"
        )
    assert np.array_equal(pq.read_table(OUT, columns=["cluster"])["cluster"], estimator.labels_)
    row(*cells, "all labels")


def table_heading(title):
    columns = "Rows", "Seconds", "Seconds per million", "Slabs", "Clusters", "Worker's peak (GB)"
    heading(
        f"{title}, on two one-core workers of 4 GB",
        *columns,
        "Workers' CPU (s)",
        "Phases (s)",
        "Checked",
    )


@contextmanager
def two_workers():
    with tempfile.TemporaryDirectory(dir=WORK) as home, standalone_cluster(Path(home)) as cluster:
        cluster.fill(memory="2g")
        yield cluster


def measure(cluster, source, rows, *flags, kill_after=None):
    """One cold spark-submit, whose executors have Spark's default heap of 1 GB.

    When the phase `kill_after` has ended, a worker is killed and replaced.
    """
    shutil.rmtree(OUT, ignore_errors=True)
    command = [*cluster.submit("--driver-memory=2g"), "--input", source, "--output", OUT, *flags]
    first_workers = list(cluster.workers)
    started, printed, last_phase = time.perf_counter(), [], None
    with (
        watching(lambda: (largest_worker(cluster), *map(cpu_seconds, first_workers))) as readings,
        subprocess.Popen(
            list(map(str, command)),
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as job,
    ):
        for line in job.stdout:
            printed.append(line)
            if line.startswith("Phase: "):
                if kill_after and last_phase == kill_after:
                    replace_worker(cluster)
                last_phase = line.split()[1]
    seconds = time.perf_counter() - started
    assert job.returncode == 0, "".join(printed)[-3000:]
    assert kill_after or not any(cluster.home.glob("work-*/app-*/2")), "An executor was lost."
    print(*re.findall(r"No cut .*", "".join(printed)), file=sys.stderr)
    summary = json.loads((OUT / "_summary.json").read_text())
    peak, *cpu = np.max(readings, axis=0)
    phases = ", ".join(f"{name} {taken:.0f}" for name, taken in summary["seconds"].items())
    counts = summary["slabs"], f"{summary['clusters']:,}"
    busy = " and ".join(f"{each:.0f}" for each in cpu)
    return f"{rows:,}", seconds, seconds / rows * 1e6, *counts, peak / 1e9, busy, phases


def replace_worker(cluster):
    """With it go half of the shuffled points and of the cached labels."""
    kill_tree(cluster.workers[0])
    cluster.fill(memory="2g")


def cpu_seconds(worker):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(worker.pid).children(recursive=True):
            total += sum(process.cpu_times()[:4])
    return total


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
    some = dataset.head(rows // 100, columns=["x", "y"]).to_pandas().to_numpy(float)
    centres = some[np.random.default_rng(SEED).choice(len(some), WINDOWS)]
    rank = round(WINDOW_POINTS * len(some) / rows)
    reaches = [np.partition(np.abs(some - centre).max(axis=1), rank)[rank] for centre in centres]
    windows = [[] for _ in centres]
    for batch in dataset.to_batches(["x", "y", "cluster", "is_core"], fragment_readahead=1):
        columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
        columns[0] = columns[0].astype(float)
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
