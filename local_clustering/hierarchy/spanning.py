"""Boruvka's algorithm on the k-d tree: in each round, every component takes its shortest link.

A link's length is the largest of the two core distances and the distance. Where links tie, any of
them will do, because all the links of one length are cut at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.disjoint_sets import Parents, find, singletons
from ..index.distances import distances_to_box, distances_to_point
from ..index.tree import Tree, first_child, size, start_of
from ..index.walk import Stack, new_stack, pop, push_children, push_surroundings
from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    at_most,
    below,
    equal_to,
    first_lanes,
    larger,
    largest,
    load,
    lowest_lane,
    smallest,
    spread,
    store,
    where,
    without_lowest,
)
from ..machine.threads import in_shares

_NOBODY, _MIXED, _EMPTY = -1, -2, -3
# Each run of leaves keeps its findings to itself, so the forest is the same for any threads.
_LEAVES_PER_RUN, _REMEMBERED = 1024, 1 << 10


class Links(NamedTuple):
    ends: NDArray[np.int32]  # link, end
    lengths: NDArray[np.float64]

    def by_length(self) -> Links:
        order = np.argsort(self.lengths)
        return Links(self.ends.take(order, axis=0), self.lengths.take(order))


class _State(NamedTuple):
    """By position, unless it says otherwise. Lengths are reduced."""

    bound: float  # only shorter links count
    cores: NDArray[np.float64]
    components: Parents  # between rounds, each point's root
    partners: NDArray[np.int32]  # the other end of the shortest link out that the point has found
    lengths: NDArray[np.float64]  # of that link
    floors: NDArray[np.float64]  # the point has no shorter link out of its component
    shortest: NDArray[np.float64]  # by root: the shortest known link out of the component
    holders: NDArray[np.int32]  # by root: the point that has it
    node_components: NDArray[np.int32]  # by node: the one of all its points, _MIXED or _EMPTY
    node_cores: NDArray[np.float64]  # by node: the least


class _Run(NamedTuple):
    stack: Stack
    limits: NDArray[np.float64]  # by lane
    # A small cache of the shortest link that this run has found out of some components.
    components: NDArray[np.int32]
    shortest: NDArray[np.float64]


def spanning_forest(tree: Tree, cores: NDArray[np.float64], limit: float, threads: int) -> Links:
    """Between positions, and in reduced lengths. Points with an infinite core take no part."""
    count, bound = len(tree.rows), float(np.nextafter(limit, np.inf))
    state = _State(
        bound=bound,
        cores=cores,
        components=singletons(count),
        partners=np.full(count, _NOBODY, np.int32),
        lengths=np.empty(count),
        floors=cores.copy(),
        shortest=np.full(count, bound),
        holders=np.empty(count, np.int32),
        node_components=np.full(len(tree.nodes), _MIXED, np.int32),
        node_cores=np.empty(len(tree.nodes)),
    )
    links, found = Links(np.empty((count, 2), np.int32), np.empty(count)), 0
    _find_node_cores(tree, state)
    while True:
        _find_node_components(tree, state)
        _search_all(tree, state, threads)
        before, found = found, _join_components(state, links, found)
        if found in (before, count - 1):
            return Links(links.ends[:found], links.lengths[:found])


def _search_all(tree: Tree, state: _State, threads: int) -> None:
    def search(runs: slice) -> None:
        run = _Run(
            new_stack(tree), np.empty(WIDTH), np.empty(_REMEMBERED, np.int32), np.empty(_REMEMBERED)
        )
        for first in range(
            runs.start * _LEAVES_PER_RUN, runs.stop * _LEAVES_PER_RUN, _LEAVES_PER_RUN
        ):
            run.components.fill(_NOBODY)
            _search_from(tree, state, tree.leaves[first : first + _LEAVES_PER_RUN], run)

    in_shares(search, -(-len(tree.leaves) // _LEAVES_PER_RUN), threads)


@compiled
def _find_node_cores(tree: Tree, state: _State) -> None:
    least = state.node_cores
    for node in range(len(least) - 1, -1, -1):
        child = first_child(tree, node)
        if child:
            least[node] = min(least[child], least[child + 1])
        else:
            cores = load(state.cores, start_of(tree, node))
            least[node] = smallest(where(first_lanes(size(tree, node)), cores, spread(np.inf)))


@compiled
def _find_node_components(tree: Tree, state: _State) -> None:
    known = state.node_components
    for node in range(len(known) - 1, -1, -1):
        start, child = start_of(tree, node), first_child(tree, node)
        if state.node_cores[node] == np.inf:
            known[node] = _EMPTY
        elif child:
            one, other = known[child], known[child + 1]
            is_uniform = one == other or min(one, other) == _EMPTY
            known[node] = max(one, other) if is_uniform else _MIXED
        else:
            lanes = first_lanes(size(tree, node)) & below(load(state.cores, start), spread(np.inf))
            component = state.components[start + lowest_lane(lanes)]
            others = lanes & ~equal_to(state.components, start, component)
            known[node] = _MIXED if others else component


@compiled
def _search_from(tree: Tree, state: _State, leaves: NDArray, run: _Run) -> None:
    for leaf in leaves:
        start, present = start_of(tree, leaf), first_lanes(size(tree, leaf))
        _recall_limits(state, start, present, run)
        searching = present & _hopeful(state, start, run)
        if searching and state.node_components[leaf] == _MIXED:
            _search_leaf(tree, state, start, searching, leaf, run)
        lanes = searching & _hopeful(state, start, run)
        if lanes:
            _search_other_leaves(tree, state, leaf, lanes, run)
        while searching:
            lane, searching = lowest_lane(searching), without_lowest(searching)
            position = np.uintp(start + lane)
            state.floors[position] = max(state.floors[position], run.limits[lane])


@inlined
def _recall_limits(state: _State, start: int, lanes: Mask, run: _Run) -> None:
    while lanes:
        component = state.components[np.uintp(start + lowest_lane(lanes))]
        slot, same = np.uintp(component % _REMEMBERED), equal_to(state.components, start, component)
        is_known = run.components[slot] == component
        limit = run.shortest[slot] if is_known else state.shortest[np.uintp(component)]
        store(run.limits, 0, where(same, spread(limit), load(run.limits, 0)))
        lanes &= ~same


@inlined
def _hopeful(state: _State, start: int, run: _Run) -> Mask:
    """The lanes that may still find a shorter link than their component has."""
    return below(load(state.floors, start), load(run.limits, 0))


@inlined
def _search_other_leaves(tree: Tree, state: _State, leaf: int, lanes: Mask, run: _Run) -> None:
    start = start_of(tree, leaf)
    farthest = largest(where(lanes, load(run.limits, 0), spread(0.0)))
    height = push_surroundings(tree, run.stack, leaf, lanes, farthest, leaf)
    while height:
        height, node, lanes = pop(run.stack, height)
        lanes &= ~equal_to(state.components, start, state.node_components[node])
        if not lanes:
            continue
        least = larger(distances_to_box(tree, start, node), spread(state.node_cores[node]))
        lanes &= below(larger(least, load(state.floors, start)), load(run.limits, 0))
        if lanes and first_child(tree, node):
            height = push_children(tree, run.stack, height, node, lanes, start)
        elif lanes:
            _search_leaf(tree, state, start, lanes, node, run)


@inlined
def _search_leaf(tree: Tree, state: _State, start: int, lanes: Mask, leaf: int, run: _Run) -> None:
    other_start, present = start_of(tree, leaf), first_lanes(size(tree, leaf))
    while lanes:
        lane, lanes = lowest_lane(lanes), without_lowest(lanes)
        position = np.uintp(start + lane)
        component = state.components[position]
        cores = larger(load(state.cores, other_start), spread(state.cores[position]))
        lengths = larger(distances_to_point(tree, other_start, start + lane), cores)
        shorter = below(lengths, spread(run.limits[lane])) & present
        shorter &= ~equal_to(state.components, other_start, component)
        if shorter:
            length = smallest(where(shorter, lengths, spread(np.inf)))
            partner = other_start + lowest_lane(shorter & at_most(lengths, spread(length)))
            state.partners[position], state.lengths[position] = partner, length
            _remember(state, start, component, length, run)


@inlined
def _remember(state: _State, start: int, component: int, length: float, run: _Run) -> None:
    same = equal_to(state.components, start, component)
    store(run.limits, 0, where(same, spread(length), load(run.limits, 0)))
    slot = np.uintp(component % _REMEMBERED)
    run.components[slot], run.shortest[slot] = component, length


@compiled
def _join_components(state: _State, links: Links, count: int) -> int:
    """Add each component's shortest link, and return how many links there are now."""
    parents = state.components
    _note_shortest_links(state)
    for root in range(len(state.holders)):
        if state.shortest[root] < state.bound:
            point, state.shortest[root] = as_index(state.holders[root]), state.bound
            partner = as_index(state.partners[point])
            one, other = find(parents, point), find(parents, partner)
            if one != other:
                parents[max(one, other)] = min(one, other)
                links.ends[count, 0], links.ends[count, 1] = point, partner
                links.lengths[count] = state.lengths[point]
                count += 1
    # A parent comes before its children, so it already points at the root.
    for point in range(len(state.holders)):
        parents[point] = parents[np.uintp(parents[point])]
    _note_shortest_links(state)
    return count


@inlined
def _note_shortest_links(state: _State) -> None:
    """A link that still leads out is as good as one that the next round finds."""
    for point, partner in enumerate(state.partners):
        if partner == _NOBODY:
            continue
        root = np.uintp(state.components[point])
        if state.components[np.uintp(partner)] == state.components[point]:
            state.partners[point] = _NOBODY
        elif state.lengths[point] < state.shortest[root]:
            state.shortest[root], state.holders[root] = state.lengths[point], point
