"""Reduced distances from the points of a leaf, a lane each, to a point or to a node's box.

Rounding never reverses an order, so what holds for boxes holds for the computed distances too.
"""

import numpy as np

from ..machine.compiled import inlined
from ..machine.lanes import Lanes, absolute, first, larger, smaller, spread
from .norms import accumulate, accumulate_scalar, if_in_time
from .tree import HIGH, LOW, Tree, bound, side_of, space_axes, values_on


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
def boxes_are_near(tree: Tree, one: int, other: int, limit: float) -> bool:
    """Whether any place in one node's box is within the limit of any in the other's."""
    reduced, axes = 0.0, space_axes(tree)
    for axis in range(axes):
        reduced = accumulate_scalar(tree.norm, reduced, _gap_between_boxes(tree, axis, one, other))
    if tree.norm.within:
        return (reduced <= limit) & (_gap_between_boxes(tree, axes, one, other) <= tree.norm.within)
    return reduced <= limit


@inlined
def is_tight(tree: Tree, node: int, limit: float) -> bool:
    """Whether the node's box is so small that all its points are within the limit of each other."""
    if tree.diameters[np.uintp(node)] > limit:
        return False
    return not tree.norm.within or side_of(tree, node, space_axes(tree)) <= tree.norm.within


@inlined
def gaps_to_point(tree: Tree, axis: int, start: int, position: int) -> Lanes:
    return values_on(tree, axis, start) - spread(tree.columns[np.uintp(axis), np.uintp(position)])


@inlined
def _gaps_to_box(tree: Tree, axis: int, start: int, node: int) -> Lanes:
    values = values_on(tree, axis, start)
    low, high = spread(bound(tree, node, LOW, axis)), spread(bound(tree, node, HIGH, axis))
    return values - smaller(larger(values, low), high)


@inlined
def _gap_between_boxes(tree: Tree, axis: int, one: int, other: int) -> float:
    low = max(bound(tree, one, LOW, axis), bound(tree, other, LOW, axis))
    high = min(bound(tree, one, HIGH, axis), bound(tree, other, HIGH, axis))
    return low - min(low, high)


@inlined
def _gaps_to_far_side(tree: Tree, axis: int, start: int, node: int) -> Lanes:
    values = values_on(tree, axis, start)
    low, high = spread(bound(tree, node, LOW, axis)), spread(bound(tree, node, HIGH, axis))
    return larger(absolute(values - low), high - values)
