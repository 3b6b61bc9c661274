"""Turns any kernel's core points into labels, and into what the merge needs to know."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from .choice import quicker_search
from .index.borders import NOWHERE, Nearest
from .index.contacts import find_contacts
from .index.nearest import find_nearest
from .index.search import RangeSearch, masks_of
from .machine.compiled import compiled
from .machine.threads import POINTS_PER_SHARE, in_shares
from .numbering import LocalNumbering, number_components
from .pairs.kernel import Connected, connect_by_pairs
from .slab import NOISE, Borders, Kernel, LocalClusters, Slab


def cluster_slab(slab: Slab, kernel: Kernel) -> LocalClusters:
    if kernel.is_exact and (search := quicker_search(slab)):
        connected = connect_by_pairs(slab, search)
        del search  # and with it the projected points
        return label_pairs(slab, connected)
    return _cluster_by_tree(slab, kernel)


def _cluster_by_tree(slab: Slab, kernel: Kernel) -> LocalClusters:
    tree, cores = slab.tree, kernel.connect(slab)
    numbering = number_components(tree.columns.T, cores.is_core, cores.parents)
    search = RangeSearch(
        queries=masks_of(tree, slab.may_be_border(cores.is_core)),
        targets=masks_of(tree, cores.accepts_borders),
        limits=slab.limits if slab.owner_eps is None else slab.limits[tree.rows],
        near_nodes=cores.near_nodes,
    )
    nearest = Nearest.none(len(tree.rows))
    find_nearest(tree, search, nearest, slab.threads)
    contacts = np.empty((0, 2), np.int32)
    if slab.owned is not None:
        in_overlap = masks_of(tree, (nearest.cores != NOWHERE) & ~slab.owned[tree.rows])
        search = search._replace(queries=in_overlap)
        contacts = find_contacts(tree, search, numbering.components, slab.threads)
    return _label(tree.rows, numbering, nearest, contacts, cores.queries, slab.threads)


def label_pairs(slab: Slab, connected: Connected) -> LocalClusters:
    graph, nearest, pairs = connected
    numbering = number_components(slab.vectors, graph.is_core, graph.parents)
    contacts = np.column_stack([pairs[:, 0], numbering.components[pairs[:, 1]]])
    rows = np.arange(len(slab.points), dtype=np.uint32)
    return _label(rows, numbering, nearest, contacts, queries=0, threads=slab.threads)


def _label(
    rows: NDArray[np.uint32],
    numbering: LocalNumbering,
    nearest: Nearest,
    contacts: NDArray[np.integer],
    queries: int,
    threads: int,
) -> LocalClusters:
    """From positions and components to rows and cluster numbers. `rows` is by position."""
    labels, is_core = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    components, numbers, firsts = numbering
    numbers = np.append(numbers, NOISE)  # as an index, NOISE is the last
    in_shares(
        lambda share: _label_rows(
            rows, share.start, share.stop, components, numbers, nearest.cores, labels, is_core
        ),
        len(rows),
        threads,
        POINTS_PER_SHARE,
    )
    return LocalClusters(
        labels=labels,
        is_core=is_core,
        firsts=rows[firsts],
        borders=partial(_borders, rows, nearest),
        contacts=np.column_stack([rows[contacts[:, 0]], numbers[contacts[:, 1]]]),
        queries=queries,
    )


def _borders(rows: NDArray[np.uint32], nearest: Nearest) -> Borders:
    borders = np.flatnonzero(nearest.cores != NOWHERE)
    return Borders(rows[borders], rows[nearest.cores[borders]], nearest.distances[borders])


@compiled
def _label_rows(
    rows: NDArray,
    start: int,
    stop: int,
    components: NDArray,
    numbers: NDArray,
    nearest_cores: NDArray,
    labels: NDArray,
    is_core: NDArray,
) -> None:
    for position in range(np.uintp(start), np.uintp(stop)):
        row, nearest = rows[position], nearest_cores[position]
        is_core[row] = components[position] != NOISE
        component = components[position if nearest == NOWHERE else np.uintp(nearest)]
        labels[row] = numbers[component]
