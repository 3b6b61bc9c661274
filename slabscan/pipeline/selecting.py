"""Chooses HDBSCAN's clusters from the sums that the slabs report, and labels the points."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.shuffle import Shuffle, Stage
from ..local_clustering.hierarchy.condensed import NONE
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
from ..points.fingerprints import fingerprints_of
from ..rows.labels import PROBABILITY_UNITS, LabelPartitioner, Labels, encode
from ..space import Space
from .forest import AnchoredPoints, ForestTask, SlabForest
from .hierarchy import Hierarchy
from .number import Clusters, give_ids
from .slab_task import SlabReport
from .totals import Totals, totals_by_cluster

_KINDS = (SlabForest, AnchoredPoints)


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
    parts = forests.then(_KINDS, partial(_tallies, hierarchy, task.space)).collect(SlabTallies)
    nothing = SlabTallies(
        np.empty(0, np.intp),
        Tallies(*np.empty((3, 0))),
        np.empty((0, axes)),
        np.empty(0, np.int64),
        None,
    )
    count = len(tree.parents)
    holders, theirs, candidates, checksums, pairs = _combined([nothing, *parts], count)
    tallies = Tallies(*(_by_cluster(values, holders, count) for values in theirs))
    chosen = select(tree, tallies, selection)

    firsts = in_order(chosen[holders], candidates)
    clusters, smallest = chosen[holders[firsts]], candidates[firsts]
    numbers = spread_down(chosen, clusters, np.arange(len(clusters)))[:-1]
    overlaps = _of_chosen(pairs, numbers) if task.previous else None
    ids, carried = give_ids(smallest[:, : task.space.group_axes], overlaps, next_id)

    is_member = numbers != NONE
    sizes = np.bincount(numbers[is_member], tallies.sizes[is_member], len(ids)).astype(np.int64)
    rows, checksum = int(sizes.sum()), int(checksums[is_member[holders]].sum())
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
    return forests.then(_KINDS, label).shuffle(Labels), found


def _tallies(hierarchy: Hierarchy, space: Space, records: Iterator[Any]) -> Iterator[SlabTallies]:
    tree, parts = hierarchy.tree, []
    for (batch, _, old_ids), entries in hierarchy.placed(records):
        points, rows = space.embed(batch.coordinates), batch.rows_per_point
        tallies, smallest = tally(tree, entries, rows, points)
        codes = encode(entries.clusters, is_core=False)
        totals = totals_by_cluster(fingerprints_of(batch.coordinates), codes, rows, len(smallest))
        overlaps, clusters = None, np.flatnonzero(smallest != NONE)
        if old_ids is not None:
            known = (entries.clusters != NONE) & (old_ids >= 0)
            overlaps = Overlaps(entries.clusters[known], old_ids[known], rows[known]).summed()
        theirs = Tallies(*(values[clusters] for values in tallies))
        parts.append(
            SlabTallies(clusters, theirs, points[smallest[clusters]], totals[clusters, 2], overlaps)
        )
    if parts:
        yield _combined(parts, len(tree.parents))


def _combined(parts: list[SlabTallies], count: int) -> SlabTallies:
    """Each cluster once, in the order of its smallest point."""
    total, checksums = Tallies(*np.zeros((3, count))), np.zeros(count, np.int64)
    for clusters, tallies, _, theirs, _ in parts:
        total.sizes[clusters] += tallies.sizes
        total.stabilities[clusters] += tallies.stabilities
        total.longest[clusters] = np.maximum(total.longest[clusters], tallies.longest)
        checksums[clusters] += theirs
    clusters = np.concatenate([each.clusters for each in parts])
    smallest = np.concatenate([each.smallest for each in parts])
    firsts = in_order(clusters, smallest)
    pairs = [each.overlaps for each in parts if each.overlaps]
    overlaps = Overlaps(*np.hstack(pairs)).summed() if pairs else None
    clusters = clusters[firsts]
    tallies = Tallies(*(values[clusters] for values in total))
    return SlabTallies(clusters, tallies, smallest[firsts], checksums[clusters], overlaps)


def _by_cluster(values: NDArray, clusters: NDArray[np.intp], count: int) -> NDArray:
    spread = np.zeros(count, values.dtype)
    spread[clusters] = values
    return spread


def _of_chosen(overlaps: Overlaps | None, numbers: NDArray[np.intp]) -> Overlaps:
    pairs = np.array(overlaps or ([], [], []), np.int64)
    pairs[0] = numbers[pairs[0]]
    return Overlaps(*pairs[:, pairs[0] != NONE])


def _labels(
    hierarchy: Hierarchy,
    chosen: NDArray,
    ids: NDArray,
    partitioner: LabelPartitioner,
    records: Iterator[Any],
) -> Iterator[Labels]:
    for (batch, *_), entries in hierarchy.placed(records):
        codes = np.empty((batch.size, 2), np.int32)
        codes[:, 0] = encode(ids, is_core=False).take(entries.clusters)
        codes[:, 1] = np.rint(probabilities(hierarchy.tree, chosen, entries) * PROBABILITY_UNITS)
        yield from partitioner.split(batch.keys, fingerprints_of(batch.coordinates), codes)
