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
from llvmlite.binding import get_host_cpu_features

ROOT = Path(__file__).parents[1]
WORK = Path(
    os.environ.get("SLABSCAN_BENCHMARK_DIR", Path(tempfile.gettempdir(), "slabscan-benchmarks"))
)
SEED = int(os.environ.get("SLABSCAN_BENCHMARK_SEED", "2027"))
THREADS = 2
# A child's own timer has stopped the call that it was timing.
TOO_SLOW = "too slow"
# Most clusters have AVX2 and no more, so that is what every library that can be told uses.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt,+movbe",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
}


def suite_environment():
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    has_more = "+avx512f" in get_host_cpu_features().flatten()
    return kept | AVX2 if has_more and "SLABSCAN_BENCHMARK_NATIVE" not in os.environ else kept


def child_environment(**more):
    """Every library gets the same threads."""
    threads = dict.fromkeys(
        ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "PARLAY_NUM_THREADS"], str(THREADS)
    )
    return {**os.environ, **threads, "SPARK_LOCAL_IP": "127.0.0.1", "PYTHONPATH": str(ROOT), **more}


def install_packages(directory, packages):
    """Only these, since the environment has what they depend on."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", directory, *packages], check=True)


def run_child(module, *arguments, seconds, python=sys.executable, cwd=None, **variables):
    """The JSON that a module prints last, or a word for why there is none."""
    command = [python, "-W", "ignore", "-m", module, *map(str, arguments)]
    environment = child_environment(PYSPARK_PYTHON=str(python), **variables)
    # A library's own workers may outlive the child, and would keep a pipe open.
    with (WORK / "children.log").open("a") as log, tempfile.TemporaryFile("w+") as printed:
        child = psutil.Popen(
            command, stdout=printed, stderr=log, env=environment, cwd=cwd, start_new_session=True
        )
        try:
            failure = _wait_for(child, seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        printed.seek(0)
        return failure or json.loads(printed.readlines()[-1])


def _wait_for(child, seconds):
    deadline, memory = time.monotonic() + seconds, 0.7 * psutil.virtual_memory().total
    while child.poll() is None:
        if time.monotonic() > deadline:
            return "did not finish"
        if resident_bytes(child) > memory:
            return "out of memory"
        time.sleep(0.2)
    return {0: None, -signal.SIGALRM: TOO_SLOW}.get(child.returncode, "crashed")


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
    print(f"| {' | '.join(map(_shown, cells))} |", flush=True)


def _shown(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
