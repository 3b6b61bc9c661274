"""Reduced distances from the points of a leaf, a lane each, to a point or to a node's box."""

import numpy as np

from ..machine.compiled import inlined
from ..machine.lanes import Lanes, absolute, first, larger, load, smaller, spread
from .norms import accumulate, if_in_time
from .tree import HIGH, LOW, Tree


@inlined
def distances_to_point(tree: Tree, start: int, position: int) -> Lanes:
    """Reduced distances from the lanes that begin at `start` to one point."""
    reduced, axes = spread(0.0), space_axes(tree)
    for axis in range(axes):
        reduced = accumulate(tree.norm, reduced, gaps_to_point(tree, axis, start, position))
    if tree.norm.within:
        return if_in_time(tree.norm, reduced, gaps_to_point(tree, axes, start, position))
    return reduced


@inlined
def distance_between(tree: Tree, one: int, other: int) -> float:
    """Reduced. The compiler drops the lanes that are not used."""
    return first(distances_to_point(tree, one, other))


@inlined
def distances_to_box(tree: Tree, start: int, node: int) -> Lanes:
    """Reduced distances to the nearest place in a node's box."""
    reduced, axes = spread(0.0), space_axes(tree)
    for axis in range(axes):
        reduced = accumulate(tree.norm, reduced, _gaps_to_box(tree, axis, start, node))
    if tree.norm.within:
        return if_in_time(tree.norm, reduced, _gaps_to_box(tree, axes, start, node))
    return reduced


@inlined
def distances_to_far_corner(tree: Tree, start: int, node: int) -> Lanes:
    reduced, axes = spread(0.0), space_axes(tree)
    for axis in range(axes):
        reduced = accumulate(tree.norm, reduced, _gaps_to_far_side(tree, axis, start, node))
    if tree.norm.within:
        return if_in_time(tree.norm, reduced, _gaps_to_far_side(tree, axes, start, node))
    return reduced


@inlined
def space_axes(tree: Tree) -> int:
    """How many axes there are besides time, which is also the place of the time axis."""
    return len(tree.columns) - (tree.norm.within > 0)


@inlined
def gaps_to_point(tree: Tree, axis: int, start: int, position: int) -> Lanes:
    return _values(tree, axis, start) - spread(tree.columns[np.uintp(axis), np.uintp(position)])


@inlined
def _gaps_to_box(tree: Tree, axis: int, start: int, node: int) -> Lanes:
    values = _values(tree, axis, start)
    low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
    return values - smaller(larger(values, low), high)


@inlined
def _gaps_to_far_side(tree: Tree, axis: int, start: int, node: int) -> Lanes:
    values = _values(tree, axis, start)
    low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
    return larger(absolute(values - low), high - values)


@inlined
def _values(tree: Tree, axis: int, start: int) -> Lanes:
    return load(tree.columns, axis * tree.columns.shape[1] + start)
