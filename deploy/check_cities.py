"""Compares the compose demo's output with scikit-learn's DBSCAN."""

import sys

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN

rows = pd.read_parquet(sys.argv[1])
theirs = DBSCAN(100_000 / 6_371_008.8, min_samples=5, metric="haversine").fit(
    np.radians(rows[["lat", "lon"]])
)
pairs = rows.assign(theirs=theirs.labels_).query("is_core")[["cluster", "theirs"]].drop_duplicates()
checks = {
    "rows": len(rows) == len(pd.read_csv("examples/cities.csv")),
    "core points": np.array_equal(np.flatnonzero(rows["is_core"]), theirs.core_sample_indices_),
    "noise": np.array_equal(rows["cluster"] < 0, theirs.labels_ < 0),
    "clusters": pairs["cluster"].is_unique and pairs["theirs"].is_unique,
}
if wrong := [name for name, agrees in checks.items() if not agrees]:
    sys.exit(f"Not as in scikit-learn: {', '.join(wrong)}")
print(f"{len(rows):,} rows in {len(pairs)} clusters: the same as scikit-learn's.")
