"""The `fdbscan` and `gfdbscan` kernels, which query only a few core points, the densest first."""

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, singletons, union, union_pairs
from ..arrays.duplicates import distinct_rows
from ..arrays.order import lexicographic_order
from ..exact.density import find_densities
from ..index.distances import distances_to_point
from ..index.search import RangeSearch, masks_of, next_leaf
from ..index.tree import ROOT, Tree, start_of
from ..index.walk import Stack, new_stack, push
from ..machine.compiled import compiled
from ..machine.lanes import WIDTH, at_most, lowest_lane, spread, without_lowest
from ..slab import Cores, Slab

# Whether a point is queried depends on a chain of denser points, so a slab looks far past its cuts.
# Of 96 trials on the shape sets, 8 scored an ARI below 0.99 against one slab with an overlap of
# 4 Eps, and only one did with 8 Eps.
OVERLAP = 8


def fdbscan(slab: Slab) -> Cores:
    return _query_densest_first(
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
    return _query_densest_first(slab, in_dense_cell, parents)


def _join_faces(parents: Parents, cells: NDArray[np.float64], members: NDArray[np.intp]) -> None:
    """Looks up one neighbour for each axis, and so never lists the 3**d cells around."""
    for step in np.eye(cells.shape[1]):
        neighbours = distinct_rows(np.concatenate([cells, cells + step]))[1][len(cells) :]
        exists = neighbours < len(cells)
        union_pairs(parents, members[exists], members[neighbours[exists]])


def _query_densest_first(slab: Slab, in_dense_cell: NDArray[np.bool_], parents: Parents) -> Cores:
    """The points in dense cells are core and joined already, and are never queried."""
    tree, queries = slab.tree, masks_of(slab.tree, slab.may_be_core & ~in_dense_cell)
    densities = find_densities(tree, slab.weights_by_position, queries, slab.limit, slab.threads)
    listed = np.flatnonzero(densities >= slab.min_pts)
    listed = listed[lexicographic_order(slab.points[tree.rows[listed]])]
    listed = listed[np.argsort(-densities[listed], kind="stable")]
    is_core, is_near_owned = in_dense_cell | (densities >= slab.min_pts), _near_owned_points(slab)
    search = RangeSearch(queries, masks_of(tree, is_core), np.full(WIDTH, slab.limit))
    is_covered = np.zeros(len(is_core), np.bool_)
    queried = _query_uncovered(
        tree, search, listed, is_near_owned, is_covered, parents, new_stack(tree)
    )
    return Cores(is_core, parents, accepts_borders=is_core & is_near_owned, queries=queried)


def _near_owned_points(slab: Slab) -> NDArray[np.bool_]:
    """By position. Farther out, a slab may query other points than their owner does."""
    if slab.owned is None or not slab.owned.any():
        return np.full(len(slab.points), slab.owned is None)
    owned, margin = slab.points[slab.owned], slab.eps * (1 + 1e-9)
    points = slab.points[:]
    is_near = (points >= owned.min(axis=0) - margin) & (points <= owned.max(axis=0) + margin)
    return is_near.all(axis=1)[slab.tree.rows]


@compiled
def _query_uncovered(
    tree: Tree,
    search: RangeSearch,
    listed: NDArray,
    is_near_owned: NDArray,
    is_covered: NDArray,
    parents: Parents,
    stack: Stack,
) -> int:
    """Query each listed point that no earlier query covered, and count the queries."""
    queried = 0
    for position in listed:
        if is_covered[position]:
            continue
        queried += 1
        # The point walks alone, as the first lane of a vector that starts at its position.
        height = push(stack, 0, ROOT, 1)
        while height:
            height, leaf, lanes = next_leaf(tree, search, position, stack, height, search.limits)
            start = start_of(tree, leaf)
            near = at_most(distances_to_point(tree, start, position), spread(search.limits[0]))
            cores = search.targets[leaf] & near if lanes else 0
            while cores:
                core, cores = start + lowest_lane(cores), without_lowest(cores)
                is_covered[core] = True
                if is_near_owned[position]:
                    union(parents, position, core)
    return queried
