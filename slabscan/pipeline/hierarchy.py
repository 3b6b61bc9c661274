"""HDBSCAN across the slabs. The forests stay on the executors; the driver sees only skeletons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.shuffle import Stage
from ..local_clustering.arrays.duplicates import distinct_rows
from ..local_clustering.hierarchy.condensed import (
    CondensedTree,
    Entries,
    condense,
    entries_of,
)
from ..local_clustering.hierarchy.skeleton import Anchors, Skeleton, contract
from ..local_clustering.hierarchy.spanning import Links
from ..partitioning.plan import Plan
from ..points.batch import concatenate
from .forest import AnchoredPoints, ForestTask, SlabForest
from .slab_task import SlabReport

_RECORDS_AT_ONCE = 16


class SlabSkeleton(NamedTuple):
    slab: int
    skeleton: Skeleton
    groups: NDArray[np.float64]  # by vertex


@dataclass(frozen=True)
class Contraction:
    """Shrinks a slab's forest further, once its terminals are known. Each step repeats it."""

    min_size: int
    terminals: dict[int, NDArray[np.float64]]  # by slab: its ends of the links between slabs

    def of(self, forest: SlabForest) -> tuple[Skeleton, Anchors]:
        shared = forest.shared
        wanted = self.terminals.get(forest.slab, shared[:0])
        _, places = distinct_rows(np.concatenate([shared, wanted]))
        weights, _, links = forest.skeleton
        return contract(weights, links, places[len(shared) :], self.min_size)


@dataclass(frozen=True)
class Hierarchy:
    contraction: Contraction
    tree: CondensedTree
    vertices: dict[int, Entries]  # by slab

    def placed(
        self, records: Iterator[SlabForest | AnchoredPoints]
    ) -> Iterator[tuple[AnchoredPoints, Entries]]:
        """The points in large batches, each with its place in the condensed tree."""
        waiting, vertices = list[AnchoredPoints](), None
        for record in chain(records, [None]):
            if isinstance(record, AnchoredPoints):
                waiting.append(record)
            is_due = not isinstance(record, AnchoredPoints) or len(waiting) == _RECORDS_AT_ONCE
            if vertices and waiting and is_due:
                points = _concatenate(waiting)
                yield points, entries_of(self.tree, vertices, points.anchors)
                waiting = []
            if isinstance(record, SlabForest):
                vertices = entries_of(
                    self.tree, self.vertices[record.slab], self.contraction.of(record)[1]
                )


def _concatenate(parts: list[AnchoredPoints]) -> AnchoredPoints:
    batches, anchors, old_ids = zip(*parts, strict=True)
    joined = Anchors(*map(np.concatenate, zip(*anchors, strict=True)))
    return AnchoredPoints(
        concatenate(batches), joined, None if old_ids[0] is None else np.concatenate(old_ids)
    )


def build_hierarchy(
    forests: Stage, slabs: list[SlabReport], task: ForestTask, max_eps: float
) -> Hierarchy:
    """Join the slabs' skeletons by the links between them, and condense the whole."""
    axes, group_axes = len(task.space.axis_names), task.space.group_axes
    found = [report.details for report in slabs if report.details]
    pairs = np.concatenate([np.empty((0, 2, axes)), *(each.ends for each in found)])
    ends = pairs.reshape(-1, axes)
    firsts, places = distinct_rows(ends)
    terminals = {
        slab: members.owned for slab, members in Plan(task.plan.root, 0).route(ends[firsts])
    }
    points = {slab: ends[firsts[theirs]] for slab, theirs in terminals.items()}
    contraction = Contraction(task.linking.min_size, points)

    skeletons = forests.then((SlabForest,), partial(_skeletons, contraction)).collect(SlabSkeleton)
    starts = np.cumsum([0, *(len(each.groups) for each in skeletons)])
    terminal_vertices = np.empty(len(firsts), np.int32)
    for each, start in zip(skeletons, starts, strict=False):
        theirs = terminals.get(each.slab, np.empty(0, np.intp))
        terminal_vertices[theirs] = start + np.arange(len(theirs))
    lengths = np.concatenate([np.empty(0), *(each.lengths for each in found)])
    whole = _joined(skeletons, starts, Links(terminal_vertices[places].reshape(-1, 2), lengths))

    groups = np.concatenate([np.empty((0, group_axes)), *(each.groups for each in skeletons)])
    group_numbers = distinct_rows(groups)[1]
    tree, entries = condense(
        whole, group_numbers, contraction.min_size, np.nextafter(max_eps, np.inf)
    )
    shares = (slice(*ends) for ends in pairwise(starts))
    vertices = {
        each.slab: Entries(entries.clusters[share], entries.lengths[share])
        for each, share in zip(skeletons, shares, strict=True)
    }
    return Hierarchy(contraction, tree, vertices)


def _skeletons(contraction: Contraction, forests: Iterator[SlabForest]) -> Iterator[SlabSkeleton]:
    for forest in forests:
        skeleton, _ = contraction.of(forest)
        yield SlabSkeleton(forest.slab, skeleton, forest.groups[skeleton.points])


def _joined(skeletons: list[SlabSkeleton], starts: NDArray, crossing: Links) -> Skeleton:
    parts = [each.skeleton for each in skeletons]
    ends = (part.links.ends + np.int32(start) for part, start in zip(parts, starts, strict=False))
    lengths = np.concatenate([crossing.lengths, *(part.links.lengths for part in parts)])
    links = Links(np.concatenate([crossing.ends, *ends]), lengths).by_length()
    weights = np.concatenate([np.empty(0), *(part.weights for part in parts)])
    return Skeleton(weights, np.arange(len(weights), dtype=np.int32), links)
