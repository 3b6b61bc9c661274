"""What the suites share: child processes with limits, and tables in Markdown."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

ROOT = Path(__file__).parents[1]
WORK = Path(
    os.environ.get("SLABSCAN_BENCHMARK_DIR", Path(tempfile.gettempdir(), "slabscan-benchmarks"))
)
SEED = int(os.environ.get("SLABSCAN_BENCHMARK_SEED", "2027"))
THREADS = 2
# A child's own timer has stopped the call that it was timing.
TOO_SLOW = "too slow"


def child_environment(**more):
    """Every library gets the same threads, and BLAS its own choice of code for this processor."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    threads = dict.fromkeys(
        ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "PARLAY_NUM_THREADS"], str(THREADS)
    )
    return {**kept, **threads, "SPARK_LOCAL_IP": "127.0.0.1", "PYTHONPATH": str(ROOT), **more}


def run_child(module, *arguments, seconds, python=sys.executable, cwd=None, **variables):
    """The JSON that a module prints last, or a word for why there is none."""
    command = [python, "-W", "ignore", "-m", module, *map(str, arguments)]
    environment = child_environment(PYSPARK_PYTHON=str(python), **variables)
    with (WORK / "children.log").open("a") as log:
        child = psutil.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=environment, cwd=cwd, text=True
        )
    deadline, memory = time.monotonic() + seconds, 0.7 * psutil.virtual_memory().total
    while True:
        with suppress(subprocess.TimeoutExpired):
            printed = child.communicate(timeout=0.2)[0]
            if child.returncode == -signal.SIGALRM:
                return TOO_SLOW
            return json.loads(printed.splitlines()[-1]) if child.returncode == 0 else "crashed"
        is_late = time.monotonic() > deadline
        if is_late or resident_bytes(child) > memory:
            for process in [*child.children(recursive=True), child]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            child.communicate()
            return "did not finish" if is_late else "out of memory"


def resident_bytes(top):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in [top, *top.children(recursive=True)]:
            total += process.memory_info().rss
    return total


@contextmanager
def watching(measure):
    """Yields a list that fills with what `measure` returns, five times a second."""
    readings, done = [], threading.Event()

    def watch():
        while not done.wait(0.2):
            readings.append(measure())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rounded_down(value):
    """To two digits, for a lower bound."""
    unit = 10 ** (math.floor(math.log10(value)) - 1)
    return f"{math.floor(value / unit) * unit:g}"


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)
