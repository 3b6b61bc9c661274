"""The condensed tree: every cluster that the data has at any Eps, and the one that it splits from.

It is built from the short links up, so a cluster comes after those that it splits into.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons
from ..machine.compiled import as_index, compiled, inlined
from ..machine.threads import POINTS_PER_SHARE, in_shares
from .skeleton import LOOSE, Anchors, Skeleton, contract
from .spanning import Links

NONE = -1


class CondensedTree(NamedTuple):
    """By cluster. A root stands for a whole group."""

    parents: NDArray[np.int32]
    deaths: NDArray[np.float64]  # below this length it has split, or fallen apart
    births: NDArray[np.float64]  # its parent's death; infinite for a root
    jumps: NDArray[np.int32]  # an ancestor, by which any other is found in a few steps


class Entries(NamedTuple):
    """The cluster in which something ends, and the length at which it falls out of that."""

    clusters: NDArray[np.int32]  # NONE if it is in no cluster
    lengths: NDArray[np.float64]


def condense(
    skeleton: Skeleton, groups: NDArray[np.integer], min_size: int, longest: float
) -> tuple[CondensedTree, Entries]:
    """The entries are by vertex, as are the groups. Within a group, parts join at `longest`."""
    large, anchors = contract(skeleton.weights, skeleton.links, np.empty(0, np.intp), min_size)
    count = len(large.weights)
    _, firsts, places = np.unique(groups[large.points], return_index=True, return_inverse=True)
    longest = max(longest, np.nextafter(large.links.lengths.max(initial=0), np.inf))
    closing = np.column_stack([firsts[places], np.arange(count)]).astype(np.int32)
    links = Links(
        np.concatenate([large.links.ends, closing]),
        np.concatenate([large.links.lengths, np.full(count, longest)]),
    )
    building = _Building(
        parents=np.full(2 * count, NONE, np.int32),
        deaths=np.empty(2 * count),
        sets=singletons(count),
        current=np.full(count, NONE, np.int32),
        first=np.full(count, NONE, np.int32),
        waiting=np.empty((count, 2), np.int32),
    )
    clusters = _build(building, links)
    parents, deaths = building.parents[:clusters].copy(), building.deaths[:clusters].copy()
    tree = CondensedTree(
        parents, deaths, np.append(deaths, np.inf)[parents], np.empty_like(parents)
    )
    _set_jumps(tree, np.empty_like(parents))
    return tree, entries_of(tree, Entries(building.first, np.zeros(count)), anchors)


def entries_of(
    tree: CondensedTree, vertices: Entries, anchors: Anchors, threads: int = 1
) -> Entries:
    """For the points that have those anchors."""
    count = len(anchors.vertices)
    entries = Entries(np.empty(count, np.int32), np.empty(count))
    in_shares(
        lambda share: _find_entries(tree, vertices, anchors, entries, share.start, share.stop),
        count,
        threads,
        POINTS_PER_SHARE,
    )
    return entries


class _Building(NamedTuple):
    parents: NDArray[np.int32]
    deaths: NDArray[np.float64]
    sets: Parents  # of vertices
    current: NDArray[np.int32]  # by root: the cluster that the set is
    first: NDArray[np.int32]  # by vertex: the first cluster that it was in
    waiting: NDArray[np.int32]  # the clusters that links of one length join, each with a vertex


@compiled
def _build(state: _Building, links: Links) -> int:
    """All the links of one length are taken together. Returns the number of clusters."""
    clusters = start = 0
    while start < len(links.lengths):
        length, stop, waiting = links.lengths[start], start, 0
        while stop < len(links.lengths) and links.lengths[stop] == length:
            waiting = _join(
                state, as_index(links.ends[stop, 0]), as_index(links.ends[stop, 1]), waiting
            )
            stop += 1
        for place in range(waiting):
            clusters = _place_cluster(state, place, length, clusters)
        for vertex in links.ends[start:stop].flat:
            clusters = _place_vertex(state, as_index(vertex), length, clusters)
        start = stop
    return clusters


@inlined
def _join(state: _Building, vertex: int, other: int, waiting: int) -> int:
    roots = find(state.sets, vertex), find(state.sets, other)
    for root in roots:
        if state.current[root] != NONE:
            state.waiting[waiting, 0], state.waiting[waiting, 1] = state.current[root], root
            state.current[root] = NONE
            waiting += 1
    state.sets[max(roots)] = min(roots)
    return waiting


@inlined
def _place_cluster(state: _Building, place: int, length: float, clusters: int) -> int:
    """A set that holds one earlier cluster continues it. One with several is their parent."""
    cluster, root = state.waiting[place, 0], find(state.sets, as_index(state.waiting[place, 1]))
    rival = state.current[root]
    if rival == NONE:
        state.current[root] = cluster
        return clusters
    if state.deaths[rival] < length:
        state.parents[rival] = state.current[root] = clusters
        state.deaths[clusters] = length
        clusters += 1
    state.parents[cluster] = state.current[root]
    return clusters


@inlined
def _place_vertex(state: _Building, vertex: int, length: float, clusters: int) -> int:
    """A set that holds no earlier cluster is a new leaf."""
    root = find(state.sets, vertex)
    if state.current[root] == NONE:
        state.current[root], state.deaths[clusters] = clusters, length
        clusters += 1
    if state.first[vertex] == NONE:
        state.first[vertex] = state.current[root]
    return clusters


@compiled
def _set_jumps(tree: CondensedTree, depths: NDArray) -> None:
    """Myers's skew-binary pointers."""
    for cluster in range(len(depths) - 1, -1, -1):
        parent = tree.parents[cluster]
        if parent == NONE:
            depths[cluster], tree.jumps[cluster] = 0, cluster
            continue
        jump, depths[cluster] = tree.jumps[parent], depths[parent] + 1
        is_even = depths[parent] - depths[jump] == depths[jump] - depths[tree.jumps[jump]]
        tree.jumps[cluster] = tree.jumps[jump] if is_even else parent


@compiled
def _find_entries(
    tree: CondensedTree,
    vertices: Entries,
    anchors: Anchors,
    entries: Entries,
    start: int,
    stop: int,
) -> None:
    for point in range(start, stop):
        vertex, cluster, length = anchors.vertices[point], as_index(NONE), np.inf
        if vertex != LOOSE and vertices.clusters[vertex] != NONE:
            length = max(anchors.lengths[point], vertices.lengths[vertex])
            cluster = _ancestor_at(tree, as_index(vertices.clusters[vertex]), length)
        entries.clusters[point], entries.lengths[point] = cluster, length


@inlined
def _ancestor_at(tree: CondensedTree, cluster: int, length: float) -> int:
    while tree.births[np.uintp(cluster)] <= length:
        jump = as_index(tree.jumps[np.uintp(cluster)])
        cluster = jump if tree.deaths[np.uintp(jump)] <= length else as_index(tree.parents[cluster])
    return cluster
