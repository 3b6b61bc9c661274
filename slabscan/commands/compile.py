"""slabscan compile"""

import threading
from argparse import Namespace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.choice import MOST_TREE_DIMENSIONS
from ..local_clustering.eps.k_distance import Neighbours, gather_neighbours
from ..local_clustering.hierarchy.condensed import condense, entries_of
from ..local_clustering.hierarchy.forest import Linking
from ..local_clustering.hierarchy.selection import Selection, select, tally
from ..local_clustering.hierarchy.skeleton import contract
from ..local_clustering.index.norms import EUCLIDEAN
from ..local_clustering.kernels import KERNELS
from ..local_clustering.labelling import cluster_slab
from ..local_clustering.machine.compiled import announce_compilation, cache_directory
from ..local_clustering.slab import Slab
from ..partitioning.plan import Leaf, Plan
from ..pipeline.cluster import ClusterTask
from ..pipeline.ship import Shipment
from ..points.batch import PointBatch
from ..rows.labels import LabelPartitioner, Labels
from ..rows.lookup_table import build_tables
from ..space import Space


def run(flags: Namespace) -> str:
    _run_every_kernel()
    return f"The kernels are compiled in {cache_directory()}"


def compile_meanwhile() -> None:
    """On the first run, use the time that Spark takes to start."""
    if not any(cache_directory().glob("*.nbi")):
        announce_compilation()  # now, since stderr is silenced while the JVM starts
        threading.Thread(target=_run_default_kernel).start()


def _run_default_kernel() -> None:
    line = np.arange(100.0)[:, None]
    cluster_slab(Slab(line, eps=1, min_pts=3, owned=line[:, 0] < 50), KERNELS["exact"])
    _run_label_steps(line)


def _run_every_kernel() -> None:
    line = np.arange(100.0)[:, None]
    _run_default_kernel()
    for kernel in KERNELS.values():
        cluster_slab(Slab(line, eps=1, min_pts=3, owned=line[:, 0] < 50), kernel)
    cluster_slab(Slab(np.tile(line, MOST_TREE_DIMENSIONS + 1), eps=6, min_pts=3), KERNELS["exact"])
    gather_neighbours(Neighbours.none(100, 2), line, line, np.ones(100), EUCLIDEAN, threads=1)
    Space("haversine", ("lat", "lon")).embed(np.zeros((1, 2)))
    _run_hdbscan(line)


def _run_hdbscan(line: NDArray[np.float64]) -> None:
    copies = np.ones(len(line))
    links = Linking(EUCLIDEAN, 2, 2, 9.0, np.asarray).forest(line, copies, threads=1).links
    skeleton, anchors = contract(copies, links, np.empty(0, np.intp), 2)
    tree, vertices = condense(skeleton, np.zeros(len(skeleton.weights), int), 2, 9.0)
    select(tree, tally(tree, entries_of(tree, vertices, anchors), copies, line)[0], Selection())


def _run_label_steps(line: NDArray[np.float64]) -> None:
    """The compiled code outside the kernels: duplicates, hashes, checksums and lookup tables."""
    batch = PointBatch(np.zeros(len(line), np.int32), line).without_duplicates()
    space, partitioner = Space("euclidean", ("x",)), LabelPartitioner(1)
    task = ClusterTask(space, Plan(Leaf(1)), partitioner, 1, KERNELS["exact"], 3)
    records = task(iter([Shipment(0, batch, np.zeros(len(line), np.int16))]))
    labels = (record for record in records if isinstance(record, Labels))
    list(build_tables(partitioner, attrgetter("codes"), labels))
