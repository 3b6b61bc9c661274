"""Chooses HDBSCAN's clusters from the sums that the slabs report, and labels the points."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.shuffle import Shuffle, Stage
from ..local_clustering.hierarchy.condensed import (
    NONE,
)
from ..local_clustering.hierarchy.selection import (
    Selection,
    Tallies,
    in_order,
    probabilities,
    select,
    spread_down,
    tally,
)
from ..merge.ids import Overlaps
from ..rows.labels import PROBABILITY_UNITS, LabelPartitioner, Labels, encode
from .forest import ForestTask, SlabForest
from .hierarchy import Hierarchy
from .number import Clusters, give_ids
from .slab_task import SlabReport
from .totals import Totals, totals_by_cluster


class SlabTallies(NamedTuple):
    """For the clusters of the condensed tree that the slab's points fall out of."""

    clusters: NDArray[np.intp]
    tallies: Tallies
    smallest: NDArray[np.float64]
    checksums: NDArray[np.int64]
    overlaps: Overlaps | None


def choose_clusters(
    forests: Stage,
    slabs: list[SlabReport],
    hierarchy: Hierarchy,
    task: ForestTask,
    selection: Selection,
    max_eps: float,
    next_id: int,
) -> tuple[Shuffle[Labels], Clusters]:
    tree, axes = hierarchy.tree, len(task.space.axis_names)
    parts = forests.then(SlabForest, partial(_tallies, hierarchy)).collect(SlabTallies)
    tallies, checksums = _added_up(parts, len(tree.parents))
    chosen = select(tree, tallies, selection)

    holders = np.concatenate([np.empty(0, np.intp), *(each.clusters for each in parts)])
    candidates = np.concatenate([np.empty((0, axes)), *(each.smallest for each in parts)])
    firsts = in_order(chosen[holders], candidates)
    clusters, smallest = chosen[holders[firsts]], candidates[firsts]
    numbers = spread_down(chosen, clusters, np.arange(len(clusters)))[:-1]
    overlaps = _overlaps(parts, numbers) if task.previous else None
    ids, carried = give_ids(smallest[:, : task.space.group_axes], overlaps, next_id)

    is_member = numbers != NONE
    sizes = np.bincount(numbers[is_member], tallies.sizes[is_member], len(ids)).astype(np.int64)
    rows, checksum = int(sizes.sum()), int(checksums[is_member].sum())
    totals = Totals.sum(
        [Totals(0, 0, rows, rows, checksum, checksum), *(each.totals for each in slabs)]
    )
    found = Clusters(
        by_slab={each.slab: each.details.counts for each in slabs if each.details},
        totals=totals,
        sizes=sizes,
        smallest=smallest,
        ids=ids,
        carried=carried,
        births=np.minimum(tree.births[clusters], max_eps),
        longest_links=np.maximum(tallies.longest[clusters], tree.deaths[clusters]),
    )
    label = partial(
        _labels, hierarchy, chosen, spread_down(chosen, clusters, ids), task.partitioner
    )
    return forests.then(SlabForest, label).shuffle(Labels), found


def _tallies(hierarchy: Hierarchy, forests: Iterator[SlabForest]) -> Iterator[SlabTallies]:
    for forest in forests:
        entries, copies = hierarchy.entries_of(forest), forest.copies
        tallies, smallest = tally(hierarchy.tree, entries, copies, forest.points)
        codes = encode(entries.clusters.take(forest.places), is_core=False)
        totals = totals_by_cluster(
            forest.fingerprints, codes, forest.rows.astype(float), len(smallest)
        )
        overlaps, clusters = None, np.flatnonzero(smallest != NONE)
        if forest.old_ids is not None:
            known = (entries.clusters != NONE) & (forest.old_ids >= 0)
            overlaps = Overlaps(
                entries.clusters[known], forest.old_ids[known], copies[known]
            ).summed()
        theirs = Tallies(*(values[clusters] for values in tallies))
        yield SlabTallies(
            clusters, theirs, forest.points[smallest[clusters]], totals[clusters, 2], overlaps
        )


def _added_up(parts: list[SlabTallies], count: int) -> tuple[Tallies, NDArray[np.int64]]:
    total, checksums = Tallies(*np.zeros((3, count))), np.zeros(count, np.int64)
    for clusters, tallies, _, theirs, _ in parts:
        total.sizes[clusters] += tallies.sizes
        total.stabilities[clusters] += tallies.stabilities
        total.longest[clusters] = np.maximum(total.longest[clusters], tallies.longest)
        checksums[clusters] += theirs
    return total, checksums


def _overlaps(parts: list[SlabTallies], numbers: NDArray[np.intp]) -> Overlaps:
    pairs = np.hstack([np.empty((3, 0), np.int64), *(np.array(each.overlaps) for each in parts)])
    pairs[0] = numbers[pairs[0]]
    return Overlaps(*pairs[:, pairs[0] != NONE])


def _labels(
    hierarchy: Hierarchy,
    chosen: NDArray,
    ids: NDArray,
    partitioner: LabelPartitioner,
    forests: Iterator[SlabForest],
) -> Iterator[Labels]:
    for forest in forests:
        entries = hierarchy.entries_of(forest)
        codes = np.empty((len(forest.points), 2), np.int32)
        codes[:, 0] = encode(ids, is_core=False).take(entries.clusters)
        codes[:, 1] = np.rint(probabilities(hierarchy.tree, chosen, entries) * PROBABILITY_UNITS)
        yield from partitioner.split(
            forest.keys, forest.fingerprints, codes.take(forest.places, axis=0)
        )
