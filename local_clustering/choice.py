"""Chooses between the tree and the matrix products, by timing each on a part of the work.

Both give the same labels, so it does no harm that the choice depends on the machine.
"""

import time

import numpy as np

from .exact.density import find_cores
from .index.norms import SQUARES, Norm
from .index.tree import START, STOP
from .pairs.graph import CoreGraph
from .pairs.kernel import search_of
from .pairs.products import CpuProposer
from .pairs.search import PairSearch
from .slab import Slab

# In fewer dimensions the tree always wins. In more it seldom does, and it would copy the points.
LEAST_DIMENSIONS, MOST_TREE_DIMENSIONS = 8, 32
_LEAST_POINTS = 4000
_TIMED_LEAVES = 12
# Measuring the proposed pairs adds about this much to the products.
_BESIDE_PRODUCTS = 1.2
# Counting is about this share of the tree's work, and the products need this long to set up.
_COUNTING_SHARE, _SECONDS_PER_VALUE = 0.7, 6e-8


def has_many_dimensions(dimensions: int, norm: Norm) -> bool:
    """Whether the products are taken without a trial."""
    return norm.kind == SQUARES and dimensions > MOST_TREE_DIMENSIONS


def quicker_search(slab: Slab) -> PairSearch | None:
    """None if the tree is quicker."""
    count, dimensions = len(slab.points), slab.dimensions
    if slab.norm.kind != SQUARES or dimensions < LEAST_DIMENSIONS:
        return None
    if slab.gpu or has_many_dimensions(dimensions, slab.norm):
        return search_of(slab)
    if count < _LEAST_POINTS:
        return None
    tree_seconds, core_share = _time_tree(slab)
    if tree_seconds / slab.threads < count * dimensions * _SECONDS_PER_VALUE:
        return None
    search = search_of(slab)
    # Pairs of core points are mostly skipped, once those are joined.
    tile_pairs = search.count_tile_pairs() * (1 - 0.7 * core_share**2)
    return (
        search if tile_pairs * search.time_tile_pair() * _BESIDE_PRODUCTS < tree_seconds else None
    )


def seconds_per_pair(sample: Slab, points: int) -> float:
    """For one thread on that many points like these, with a MinPts that suits the sample."""
    search = PairSearch(sample.vectors, sample.eps, sample.norm, 1, planned_points=points)
    search.run(CoreGraph(sample, most_kept=0))  # also loads the compiled code
    started = time.perf_counter()
    search.run(CoreGraph(sample, most_kept=0))
    count = len(sample.points)
    return (time.perf_counter() - started) / (count * (count + CpuProposer.TILE) / 2)


def _time_tree(slab: Slab) -> tuple[float, float]:
    """The seconds for one thread, and the share of the points that are core."""
    tree = slab.tree
    leaves = tree.leaves[:: len(tree.leaves) // _TIMED_LEAVES + 1].copy()
    shared = slab.weights_by_position, slab.candidates, slab.limit, slab.min_pts, 1

    def timed(some: np.ndarray) -> tuple[float, int]:
        started = time.perf_counter()
        is_core, _ = find_cores(tree._replace(leaves=some), *shared)
        return time.perf_counter() - started, int(is_core.sum())

    idle, (seconds, cores) = min(timed(leaves[:0])[0] for _ in range(2)), timed(leaves)
    points = int((tree.nodes[leaves, STOP] - tree.nodes[leaves, START]).sum())
    return (seconds - idle) * len(tree.rows) / points / _COUNTING_SHARE, cores / points
