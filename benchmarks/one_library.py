"""Times one library on one array, in a process of its own. Peak memory needs Linux."""

import json
import re
import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np

from . import libraries
from .measuring import WORK, run_child, timed

REPEATS, ENOUGH_SECONDS = 5, 1.5
WARM_UP_ROWS, MOST_START_SECONDS = 5000, 300


def measure(algorithm, library, settings, seconds):
    """On the points in the work directory. Only the call itself has to finish in time."""
    arguments = algorithm, library, json.dumps(settings), seconds
    return run_child(__name__, *arguments, seconds=seconds + MOST_START_SECONDS)


def status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def main(algorithm, library, settings, limit):
    call, settings = partial(getattr(libraries, algorithm), library), json.loads(settings)
    points, answers = np.load(WORK / "points.npy"), []
    if settings[-1] == "haversine" and library not in ("slabscan", "scikit-learn"):
        points, settings = libraries.on_unit_sphere(points, *settings[:-1])
    call(points[:: len(points) // WARM_UP_ROWS + 1].copy(), *settings)  # imports and compiles
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = status("VmRSS")
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    seconds = [timed(lambda: answers.append(call(points, *settings)))]
    signal.setitimer(signal.ITIMER_REAL, 0)
    peak = status("VmHWM")
    while len(seconds) < REPEATS and sum(seconds) < ENOUGH_SECONDS:
        seconds.append(timed(lambda: call(points, *settings)))
    labels, cores = answers[0]
    if labels is not None:
        is_core = np.zeros(len(points), bool)
        is_core[[] if cores is None else cores] = True
        np.savez(
            WORK / f"{library}.npz",
            labels=labels.astype(np.int64),
            is_core=is_core,
            has_cores=cores is not None,
        )
    print(
        json.dumps(
            {"seconds": min(seconds), "added": peak - before, "has_labels": labels is not None}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
