"""slabscan.sklearn.DBSCAN on a GPU, from an array in host memory to labels."""

import numpy as np

from slabscan.local_clustering.pairs.gpu import Gpu, NoGpu
from slabscan.sklearn import DBSCAN

from .inputs import embeddings
from .measuring import SEED, heading, row, timed

DIMENSIONS, EPS, MIN_PTS = 768, 0.1, 5
COUNTS, MOST_ON_THE_CPU = (1_000_000, 5_000_000), 1_000_000
WARM_UP_ROWS = 100_000


def run():
    try:
        Gpu.open()
    except NoGpu as cause:
        print(f"\nThe suite `gpu` was not run, because {cause}.")
        return
    heading("On a GPU, by cosine", "Input", "GPU (s)", "CPU (s)", "Clusters", "Labels that differ")
    for count in COUNTS:
        row(f"{count:,} x {DIMENSIONS}", *compare(embeddings(count, DIMENSIONS, SEED)))


def compare(vectors):
    on_gpu, on_cpu = (
        DBSCAN(EPS, min_samples=MIN_PTS, metric="cosine", device=device).fit(vectors[:WARM_UP_ROWS])
        for device in ("cuda", "cpu")
    )
    seconds = timed(lambda: on_gpu.fit(vectors))
    clusters = f"{on_gpu.labels_.max() + 1:,}"
    if len(vectors) > MOST_ON_THE_CPU:
        return seconds, "", clusters, ""
    cpu_seconds = timed(lambda: on_cpu.fit(vectors))
    return seconds, cpu_seconds, clusters, np.count_nonzero(on_gpu.labels_ != on_cpu.labels_)
