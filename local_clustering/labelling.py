"""Turns any kernel's core points into labels, and into what the merge needs to know."""

import numpy as np
from numpy.typing import NDArray

from .arrays.order import lexicographic_order
from .index.borders import NOWHERE, Nearest, Reach, clusters_in_reach, nearest_anchors
from .index.search import masks_of, precedes
from .index.tree import SHARED_NODE, Tree
from .machine.compiled import as_index, compiled
from .machine.threads import in_shares
from .pairs.pairwise import cluster_by_pairs
from .pairs.products import suits_products
from .slab import NOISE, Borders, Cores, Kernel, LocalClusters, Slab


def cluster_slab(slab: Slab, kernel: Kernel) -> LocalClusters:
    if kernel.is_exact and suits_products(slab.points, slab.group_axes, slab.norm):
        return cluster_by_pairs(slab)
    tree, cores = slab.tree, kernel.connect(slab)
    clusters, numbers, smallest = _number_clusters(slab, cores)
    limits = slab.limits if slab.owner_eps is None else slab.limits[tree.rows]
    reach = Reach(masks_of(tree, ~cores.is_core), masks_of(tree, cores.anchors), limits)
    nearest = nearest_anchors(tree, reach, slab.threads)
    labels, is_core = np.empty(len(tree.rows), np.int64), np.empty(len(tree.rows), np.bool_)
    in_shares(
        lambda share: _label_rows(
            tree, share.start, share.stop, clusters, numbers, nearest.anchors, labels, is_core
        ),
        len(labels),
        slab.threads,
        2 * SHARED_NODE,
    )
    contacts = _contacts(slab, reach, nearest, clusters)
    contacts = np.column_stack([tree.rows[contacts[:, 0]], numbers[contacts[:, 1]]])
    return LocalClusters(
        labels, is_core, smallest, _borders(tree, nearest), contacts, cores.queries
    )


def _number_clusters(slab: Slab, cores: Cores) -> tuple[NDArray, NDArray, NDArray]:
    """Each position's component, each component's number, and each number's smallest point."""
    firsts = np.empty(len(cores.is_core), np.int32)
    count = _name_components(slab.tree, cores.is_core, cores.parents, firsts)
    smallest = slab.points[slab.tree.rows[firsts[:count]]]
    order = lexicographic_order(smallest)
    numbers = np.empty(count, np.int64)
    numbers[order] = np.arange(count)
    return cores.parents, numbers, smallest[order]


@compiled
def _name_components(tree: Tree, is_core: NDArray, parents: NDArray, firsts: NDArray) -> int:
    """Overwrite parents with components. A parent comes before its children, so one pass does."""
    count = 0
    for position in range(len(is_core)):
        if not is_core[position]:
            parents[position] = NOISE
        elif parents[position] == position:
            parents[position], firsts[count] = count, position
            count += 1
        else:
            component = parents[position] = parents[np.uintp(parents[position])]
            if precedes(tree, position, as_index(firsts[np.uintp(component)])):
                firsts[component] = position
    return count


@compiled
def _label_rows(
    tree: Tree,
    start: int,
    stop: int,
    components: NDArray,
    numbers: NDArray,
    anchors: NDArray,
    labels: NDArray,
    is_core: NDArray,
) -> None:
    for position in range(start, stop):
        row, component = tree.rows[position], components[position]
        is_core[row] = component != NOISE
        if anchors[position] != NOWHERE:
            component = components[anchors[position]]
        labels[row] = NOISE if component == NOISE else numbers[component]


def _borders(tree: Tree, nearest: Nearest) -> Borders:
    found = np.flatnonzero(nearest.anchors != NOWHERE)
    return Borders(tree.rows[found], tree.rows[nearest.anchors[found]], nearest.distances[found])


def _contacts(slab: Slab, reach: Reach, nearest: Nearest, components: NDArray) -> NDArray:
    """An overlap point that is a border point here may be core for its owner, and join them all."""
    if slab.owned is None:
        return np.empty((0, 2), np.int32)
    seekers = (nearest.anchors != NOWHERE) & ~slab.owned[slab.tree.rows]
    reach = reach._replace(seekers=masks_of(slab.tree, seekers))
    return clusters_in_reach(slab.tree, reach, components, slab.threads)
