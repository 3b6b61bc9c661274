"""slabscan compile"""

import threading
from argparse import Namespace
from operator import attrgetter

import numpy as np

from ..local_clustering.eps.k_distance import Neighbours, gather_neighbours
from ..local_clustering.index.norms import EUCLIDEAN
from ..local_clustering.kernels import KERNELS
from ..local_clustering.labelling import cluster_slab
from ..local_clustering.machine.compiled import announce_compilation, cache_directory
from ..local_clustering.pairs.products import LEAST_DIMENSIONS
from ..local_clustering.slab import Slab
from ..points.fingerprints import fingerprints_of
from ..rows.labels import LabelPartitioner, Labels
from ..rows.lookup_table import build_tables


def run(flags: Namespace) -> str:
    _run_every_kernel()
    return f"The kernels are compiled in {cache_directory()}"


def compile_meanwhile() -> None:
    """On the first run, use the time that Spark takes to start."""
    if not any(cache_directory().glob("*.nbi")):
        announce_compilation()  # now, since stderr is silenced while the JVM starts
        threading.Thread(target=_run_every_kernel).start()


def _run_every_kernel() -> None:
    line = np.arange(100.0)[:, None]
    for kernel in KERNELS.values():
        cluster_slab(Slab(line, eps=1, min_pts=3, owned=line[:, 0] < 50), kernel)
    cluster_slab(Slab(np.tile(line, LEAST_DIMENSIONS), eps=5, min_pts=3), KERNELS["exact"])
    gather_neighbours(Neighbours.none(100, 2), line, line, np.ones(100), EUCLIDEAN, threads=1)
    zeros = np.zeros(100, np.int32)
    labels = Labels(0, zeros, fingerprints_of(line), zeros)
    list(build_tables(LabelPartitioner(1), attrgetter("codes"), iter([labels])))
