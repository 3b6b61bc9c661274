"""The papers' kernels on a million points and one thread."""

import numpy as np
from sklearn.cluster import DBSCAN

from slabscan.local_clustering.kernels import KERNELS
from slabscan.local_clustering.labelling import cluster_slab
from slabscan.local_clustering.papers.qr_tree import boxes_around, r_star_tree
from slabscan.local_clustering.slab import Slab

from .inputs import eps_for, generate
from .measuring import SEED, heading, row, timed

MIN_PTS = 10


def rtree_alone(slab, kernel):
    """One R*-tree of the same core points answers the same queries, in one call."""
    cores = kernel.connect(slab)
    indexed, queried = (
        slab.points[slab.tree.rows[chosen]] for chosen in (cores.is_core, cores.accepts_borders)
    )
    index, boxes = r_star_tree(indexed, np.arange(len(indexed))), boxes_around(queried, slab.eps)
    return timed(lambda: index.intersection_v(*boxes))


def compare(points, name):
    eps = eps_for(points, MIN_PTS)
    theirs = timed(lambda: DBSCAN(eps, min_samples=MIN_PTS).fit(points))
    for kernel_name, kernel in KERNELS.items():
        cluster_slab(Slab(points[:1000], 30 * eps, MIN_PTS), kernel)
        ours = timed(lambda: cluster_slab(Slab(points, eps, MIN_PTS), kernel))  # noqa: B023
        against_rtree = (
            ours / rtree_alone(Slab(points, eps, MIN_PTS), kernel) if kernel.max_dimensions else ""
        )
        row(name, kernel_name, ours, theirs / ours, against_rtree)


def run():
    heading(
        "A million points, one thread",
        "Input",
        "Kernel",
        "Seconds",
        "Speed-up over scikit-learn",
        "To rtree's queries alone",
    )
    # Uniform, because on denser spots scikit-learn runs out of memory.
    for dimensions in (2, 3):
        compare(generate("uniform", 10**6, dimensions, SEED), f"uniform, {dimensions}-D")
