"""Times one library on one array, in a process of its own. Peak memory needs Linux."""

import json
import re
import sys
from pathlib import Path

import numpy as np

from .measuring import THREADS, timed

REPEATS, ENOUGH_SECONDS = 5, 1.5


def scikit_learn_like(estimator):
    def cluster(points, eps, min_pts, metric):
        fitted = estimator(eps=eps, min_samples=min_pts, metric=metric, n_jobs=THREADS).fit(points)
        return fitted.labels_, fitted.core_sample_indices_

    return cluster


def load(library):
    if library == "slabscan":
        from slabscan.sklearn import DBSCAN
    elif library == "scikit-learn":
        from sklearn.cluster import DBSCAN
    elif library == "intelex":
        from sklearnex.cluster import DBSCAN
    elif library == "dbscan":
        from dbscan import DBSCAN

        return lambda points, eps, min_pts, _: DBSCAN(points, eps, min_pts)
    else:
        from mlpack import dbscan

        return lambda points, eps, min_pts, _: (
            dbscan(input_=points, epsilon=eps, min_size=min_pts)["assignments"],
            None,
        )
    return scikit_learn_like(DBSCAN)


def status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def main(library, source, eps, min_pts, metric, target):
    cluster, points, setting = load(library), np.load(source), (float(eps), int(min_pts), metric)
    cluster(points[:500].copy(), *setting)  # so that no library is timed while it loads
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, answers = status("VmRSS"), []
    seconds = [timed(lambda: answers.append(cluster(points, *setting)))]
    peak = status("VmHWM")
    while len(seconds) < REPEATS and sum(seconds) < ENOUGH_SECONDS:
        seconds.append(timed(lambda: cluster(points, *setting)))
    labels, cores = answers[0]
    is_core = np.zeros(len(points), bool)
    is_core[[] if cores is None else cores] = True
    np.savez(target, labels=labels.astype(np.int64), is_core=is_core, has_cores=cores is not None)
    print(json.dumps({"seconds": min(seconds), "added": peak - before, "peak": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
