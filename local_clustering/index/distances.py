"""Reduced distances from the points of a leaf, a lane each, to a point or to a node's box."""

import numpy as np

from ..machine.compiled import inlined
from ..machine.lanes import Lanes, absolute, first, larger, load, smaller, spread
from .norms import accumulate
from .tree import HIGH, LOW, Tree


@inlined
def distances_to_point(tree: Tree, start: int, position: int) -> Lanes:
    """Reduced distances from the lanes that begin at `start` to one point."""
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        point = spread(tree.columns[axis, np.uintp(position)])
        reduced = accumulate(tree.norm, reduced, values - point)
    return reduced


@inlined
def distance_between(tree: Tree, one: int, other: int) -> float:
    """Reduced. The compiler drops the lanes that are not used."""
    return first(distances_to_point(tree, one, other))


@inlined
def distances_to_box(tree: Tree, start: int, node: int) -> Lanes:
    """Reduced distances to the nearest place in a node's box."""
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
        reduced = accumulate(tree.norm, reduced, values - smaller(larger(values, low), high))
    return reduced


@inlined
def distances_to_far_corner(tree: Tree, start: int, node: int) -> Lanes:
    reduced = spread(0.0)
    for axis in range(len(tree.columns)):
        values = load(tree.columns, axis * tree.columns.shape[1] + start)
        low, high = spread(tree.boxes[node, LOW, axis]), spread(tree.boxes[node, HIGH, axis])
        reduced = accumulate(tree.norm, reduced, larger(absolute(values - low), high - values))
    return reduced
