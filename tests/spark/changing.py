"""Parquet files that can change behind Spark's back, and what a change may lead to."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# Ours, and Spark's own for a file that has gone.
CHANGED = re.compile("The input has changed|underlying files have been updated")


def write_points(path, points):
    """Any two files with as many points have the same size, so Spark notices no rewrite."""
    columns = dict(zip("xy", np.array(points, float).reshape(-1, 2).T, strict=True))
    path.parent.mkdir(exist_ok=True)
    pq.write_table(
        pa.table(columns), path, compression="none", use_dictionary=False, write_statistics=False
    )


def read_points(path):
    rows = pq.read_table(path, columns=["x", "y"])
    return np.column_stack([rows["x"], rows["y"]])


def unless_changed(action):
    """What the action returns, or None if it says that the input has changed."""
    try:
        return action()
    except Exception as error:
        if not CHANGED.search(str(error)):
            raise
        return None
