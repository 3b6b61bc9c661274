"""Shrinks a spanning forest to the few merges that shape the hierarchy.

Links are taken by rising length. A part of the forest matters once it has `min_size` points, which
makes it large, or if it holds a terminal: a point with a link to another slab. Such a part becomes
a vertex of the skeleton. Any other part is loose, and only notes where and when it joined one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons
from ..machine.compiled import as_index, compiled, inlined
from .spanning import Links

LOOSE = -1


class Skeleton(NamedTuple):
    """It is a forest again. A link from a vertex to itself says when that vertex becomes a part."""

    weights: NDArray[np.float64]  # by vertex; the terminals come first
    points: NDArray[np.int32]  # by vertex: one of its points
    links: Links  # by length


class Anchors(NamedTuple):
    """By point: the vertex that it joined, or LOOSE, and the length of the link that did it."""

    vertices: NDArray[np.int32]
    lengths: NDArray[np.float64]


class _State(NamedTuple):
    min_size: float
    parents: Parents  # of points; a part that has an anchor never grows
    sizes: NDArray[np.float64]  # by root
    anchors: Anchors  # by root
    skeleton: Skeleton
    vertex_parents: Parents
    vertex_sizes: NDArray[np.float64]  # by root; only exact until the part is large
    counts: NDArray[np.intp]  # of the skeleton's vertices and links


def contract(
    weights: NDArray[np.float64], links: Links, terminals: NDArray[np.integer], min_size: int
) -> tuple[Skeleton, Anchors]:
    """`links` are by length. A point that is large by itself needs a link to itself."""
    count, known = len(weights), len(terminals)
    anchors = Anchors(np.full(count, LOOSE, np.int32), np.zeros(count))
    # Untouched pages cost nothing, and few of these are ever touched.
    room = len(links.lengths)
    shrunk = Links(np.empty((room, 2), np.int32), np.empty(room))
    skeleton = Skeleton(np.empty(count), np.empty(count, np.int32), shrunk)
    state = _State(
        min_size=float(min_size),
        parents=singletons(count),
        sizes=weights.copy(),
        anchors=anchors,
        skeleton=skeleton,
        vertex_parents=singletons(count),
        vertex_sizes=np.empty(count),
        counts=np.array([known, 0], np.intp),
    )
    anchors.vertices[terminals], skeleton.points[:known] = np.arange(known), terminals
    skeleton.weights[:known] = state.vertex_sizes[:known] = weights[terminals]
    _take_links(state, links)
    vertices, kept = state.counts
    shrunk = Links(shrunk.ends[:kept].copy(), shrunk.lengths[:kept].copy())
    return Skeleton(
        skeleton.weights[:vertices].copy(), skeleton.points[:vertices].copy(), shrunk
    ), anchors


@compiled
def _take_links(state: _State, links: Links) -> None:
    anchors = state.anchors
    for link, length in enumerate(links.lengths):
        one = find(state.parents, as_index(links.ends[link, 0]))
        other = find(state.parents, as_index(links.ends[link, 1]))
        if anchors.vertices[one] == LOOSE:
            one, other = other, one
        vertex, other_vertex = as_index(anchors.vertices[one]), as_index(anchors.vertices[other])
        if vertex == LOOSE:
            _join_loose_parts(state, min(one, other), max(one, other), length)
        elif other_vertex == LOOSE:
            _attach(state, other, vertex, length)
        else:
            _join_vertices(state, vertex, other_vertex, length)
    # A parent comes before its children, so it has its root's anchor already.
    for point in range(len(anchors.vertices)):
        parent = np.uintp(state.parents[point])
        anchors.vertices[point] = anchors.vertices[parent]
        anchors.lengths[point] = anchors.lengths[parent]


@inlined
def _join_loose_parts(state: _State, root: int, other: int, length: float) -> None:
    if root != other:
        state.parents[other] = root
        state.sizes[root] += state.sizes[other]
    if state.sizes[root] >= state.min_size:
        vertex = _new_vertex(state, root, length)
        _join_vertices(state, vertex, vertex, length)


@inlined
def _attach(state: _State, loose: int, vertex: int, length: float) -> None:
    """While a terminal's part is small, the other slabs must hear of all that it gains."""
    if state.vertex_sizes[find(state.vertex_parents, vertex)] < state.min_size:
        _join_vertices(state, vertex, _new_vertex(state, loose, length), length)
    else:
        state.anchors.vertices[loose], state.anchors.lengths[loose] = vertex, length


@inlined
def _new_vertex(state: _State, root: int, length: float) -> int:
    vertex = state.counts[0]
    state.counts[0] += 1
    state.skeleton.weights[vertex] = state.vertex_sizes[vertex] = state.sizes[root]
    state.skeleton.points[vertex] = root
    state.anchors.vertices[root], state.anchors.lengths[root] = vertex, length
    return vertex


@inlined
def _join_vertices(state: _State, vertex: int, other: int, length: float) -> None:
    root, other_root = find(state.vertex_parents, vertex), find(state.vertex_parents, other)
    if root != other_root:
        state.vertex_parents[max(root, other_root)] = min(root, other_root)
        total = state.vertex_sizes[root] + state.vertex_sizes[other_root]
        state.vertex_sizes[min(root, other_root)] = total
    elif vertex != other:
        return  # the links between slabs may close cycles
    links, link = state.skeleton.links, state.counts[1]
    links.ends[link, 0], links.ends[link, 1], links.lengths[link] = vertex, other, length
    state.counts[1] += 1
