"""The `fdbscan` and `gfdbscan` kernels, which query only a few core points, the densest first."""

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, singletons, union, union_pairs
from ..arrays.duplicates import distinct_rows
from ..arrays.order import lexicographic_order
from ..exact.density import find_densities
from ..index.borders import Reach, next_leaf
from ..index.search import Stack, distances_to_point, masks_of, new_stack, push_first
from ..index.tree import ROOT, Tree, start_of
from ..machine.compiled import compiled
from ..machine.lanes import WIDTH, at_most, lowest_lane, spread, without_lowest
from ..slab import Cores, Slab

# Which points are taken depends on a chain of denser ones, so a slab looks well past its cuts.
# In 96 trials on the shape sets, 4 Eps left 8 below an ARI of 0.99 against one slab, and 8 Eps 1.
OVERLAP = 8


def fdbscan(slab: Slab) -> Cores:
    return _take_densest_first(
        slab, np.zeros(len(slab.points), np.bool_), singletons(len(slab.points))
    )


def gfdbscan(slab: Slab) -> Cores:
    """Dense grid cells that share a face are one cluster, and FDBSCAN does the rest."""
    parents = singletons(len(slab.points))
    positions = np.flatnonzero(slab.may_be_core)
    cells = np.floor(slab.points[slab.tree.rows[positions]] / slab.eps) + 0.0
    firsts, places = distinct_rows(cells)
    weights = None if slab.weights_by_position is None else slab.weights_by_position[positions]
    is_dense = np.bincount(places, weights) >= slab.min_pts
    in_dense_cell = np.zeros(len(slab.points), np.bool_)
    in_dense_cell[positions] = is_dense[places]
    union_pairs(parents, positions[is_dense[places]], positions[firsts][places[is_dense[places]]])
    _join_faces(parents, cells[firsts[is_dense]], positions[firsts[is_dense]])
    return _take_densest_first(slab, in_dense_cell, parents)


def _join_faces(parents: Parents, cells: NDArray[np.float64], members: NDArray[np.intp]) -> None:
    """Looks up one neighbour for each axis, and so never lists the 3**d cells around."""
    for step in np.eye(cells.shape[1]):
        neighbours = distinct_rows(np.concatenate([cells, cells + step]))[1][len(cells) :]
        exists = neighbours < len(cells)
        union_pairs(parents, members[exists], members[neighbours[exists]])


def _take_densest_first(slab: Slab, settled: NDArray[np.bool_], parents: Parents) -> Cores:
    """The settled points are core and joined already, and are never taken."""
    tree, seekers = slab.tree, masks_of(slab.tree, slab.may_be_core & ~settled)
    densities = find_densities(tree, slab.weights_by_position, seekers, slab.limit, slab.threads)
    listed = np.flatnonzero(densities >= slab.min_pts)
    listed = listed[lexicographic_order(slab.points[tree.rows[listed]])]
    listed = listed[np.argsort(-densities[listed], kind="stable")]
    is_core, is_trusted = settled | (densities >= slab.min_pts), _near_own_range(slab)
    reach = Reach(seekers, masks_of(tree, is_core), np.full(WIDTH, slab.limit))
    is_struck = np.zeros(len(is_core), np.bool_)
    taken = _take(tree, reach, listed, is_trusted, is_struck, parents, new_stack(tree))
    return Cores(is_core, parents, anchors=is_core & is_trusted, queries=taken)


def _near_own_range(slab: Slab) -> NDArray[np.bool_]:
    """By position. Farther out, a slab may well take other points than their owner does."""
    if slab.owned is None or not slab.owned.any():
        return np.full(len(slab.points), slab.owned is None)
    owned, margin = slab.points[slab.owned], slab.eps * (1 + 1e-9)
    is_near = (slab.points >= owned.min(axis=0) - margin) & (
        slab.points <= owned.max(axis=0) + margin
    )
    return is_near.all(axis=1)[slab.tree.rows]


@compiled
def _take(
    tree: Tree,
    reach: Reach,
    listed: NDArray,
    is_trusted: NDArray,
    is_struck: NDArray,
    parents: Parents,
    stack: Stack,
) -> int:
    """Each point taken joins the core points around it, and strikes them off the list."""
    taken = 0
    for position in listed:
        if is_struck[position]:
            continue
        taken += 1
        height = push_first(
            stack, ROOT, 1
        )  # the point walks alone, as the first lane from its position
        while height:
            height, leaf, lanes = next_leaf(tree, reach, position, stack, height, reach.limits)
            start = start_of(tree, leaf)
            near = at_most(distances_to_point(tree, start, position), spread(reach.limits[0]))
            cores = reach.anchors[leaf] & near if lanes else 0
            while cores:
                core, cores = start + lowest_lane(cores), without_lowest(cores)
                is_struck[core] = True
                if is_trusted[position]:
                    union(parents, position, core)
    return taken
