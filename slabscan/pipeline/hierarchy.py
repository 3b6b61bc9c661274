"""HDBSCAN across the slabs. The driver sees skeletons and clusters, and the forests stay put."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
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
from .forest import ForestTask, SlabForest
from .slab_task import SlabReport


class SlabSkeleton(NamedTuple):
    slab: int
    skeleton: Skeleton
    groups: NDArray[np.float64]  # by vertex


@dataclass(frozen=True)
class Contraction:
    """It is repeated in each step, which is quicker than keeping its result."""

    min_size: int
    terminals: dict[int, NDArray[np.float64]]  # by slab: its ends of the links between slabs

    def of(self, forest: SlabForest) -> tuple[Skeleton, Anchors]:
        shared, wanted = forest.points[forest.shared], self.terminals.get(forest.slab)
        places = distinct_rows(np.concatenate([shared, shared[:0] if wanted is None else wanted]))[
            1
        ]
        terminals = forest.shared[places[len(shared) :]]
        return contract(forest.copies, forest.links, terminals, self.min_size)


@dataclass(frozen=True)
class Hierarchy:
    contraction: Contraction
    tree: CondensedTree
    vertices: dict[int, Entries]  # by slab

    def entries_of(self, forest: SlabForest) -> Entries:
        return entries_of(self.tree, self.vertices[forest.slab], self.contraction.of(forest)[1])


def build_hierarchy(
    forests: Stage, slabs: list[SlabReport], task: ForestTask, max_eps: float
) -> Hierarchy:
    """Join the slabs' skeletons by the links between them, and condense the whole."""
    axes, group_axes = len(task.space.axis_names), task.space.group_axes
    found = [report.details for report in slabs if report.details]
    ends = np.concatenate([np.empty((0, 2, axes)), *(each.ends for each in found)]).reshape(
        -1, axes
    )
    firsts, places = distinct_rows(ends)
    terminals = {
        slab: members.owned for slab, members in Plan(task.plan.root, 0).route(ends[firsts])
    }
    points = {slab: ends[firsts[theirs]] for slab, theirs in terminals.items()}
    contraction = Contraction(task.linking.min_size, points)

    skeletons = forests.then(SlabForest, partial(_skeletons, contraction, group_axes)).collect(
        SlabSkeleton
    )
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


def _skeletons(
    contraction: Contraction, group_axes: int, forests: Iterator[SlabForest]
) -> Iterator[SlabSkeleton]:
    for forest in forests:
        skeleton, _ = contraction.of(forest)
        yield SlabSkeleton(forest.slab, skeleton, forest.points[skeleton.points, :group_axes])


def _joined(skeletons: list[SlabSkeleton], starts: NDArray, crossing: Links) -> Skeleton:
    parts = [each.skeleton for each in skeletons]
    ends = (part.links.ends + np.int32(start) for part, start in zip(parts, starts, strict=False))
    lengths = np.concatenate([crossing.lengths, *(part.links.lengths for part in parts)])
    links = Links(np.concatenate([crossing.ends, *ends]), lengths).by_length()
    weights = np.concatenate([np.empty(0), *(part.weights for part in parts)])
    return Skeleton(weights, np.arange(len(weights), dtype=np.int32), links)
