"""Fits the boxes of the tree's nodes."""

import numpy as np

from ..machine.compiled import compiled, inlined
from ..machine.lanes import WIDTH, first_lanes, larger, largest, smaller, smallest, spread, where
from .norms import accumulate_scalar
from .tree import (
    HIGH,
    LOW,
    Tree,
    bound,
    first_child,
    side_of,
    size,
    space_axes,
    start_of,
    values_on,
)

# On a few axes, building takes as long as searching. A large node is then split by a sample of its
# points, and gets its true box afterwards from its children.
_LARGE_NODE, _FEW_AXES = 512, 3
SAMPLE_SIZE = 32


@inlined
def is_sampled(tree: Tree, node: int) -> bool:
    return size(tree, node) >= _LARGE_NODE and len(tree.columns) <= _FEW_AXES


@inlined
def sample_value(tree: Tree, node: int, axis: int, index: int) -> float:
    step = size(tree, node) // SAMPLE_SIZE
    return tree.columns[axis, np.uintp(start_of(tree, node) + index * step + step // 2)]


@inlined
def prepare_box(tree: Tree, node: int) -> None:
    """Give a new node a box to be split by. That is a point only if all its points are equal."""
    if not (is_sampled(tree, node) and _fit_to_sample(tree, node)):
        _fit_to_points(tree, node)


@compiled
def fit_large_boxes(tree: Tree) -> None:
    for node in range(len(tree.nodes) - 1, -1, -1):
        if is_sampled(tree, node):
            _fit_to_children(tree, node)


@inlined
def _fit_to_sample(tree: Tree, node: int) -> bool:
    """Returns whether the sample's points differ."""
    differ = False
    for axis in range(len(tree.columns)):
        low = high = sample_value(tree, node, axis, 0)
        for index in range(1, SAMPLE_SIZE):
            value = sample_value(tree, node, axis, index)
            low, high = min(low, value), max(high, value)
        tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis] = low, high
        differ |= low < high
    return differ


@inlined
def _fit_to_points(tree: Tree, node: int) -> None:
    start, count = start_of(tree, node), size(tree, node)
    for axis in range(len(tree.columns)):
        low = values_on(tree, axis, start)
        if count < WIDTH:
            low = where(first_lanes(count), low, spread(tree.columns[axis, start]))
        high = low
        # In one loop the two would not fit the registers of AVX2.
        for chunk in range(start + count - WIDTH, start, -WIDTH):
            low = smaller(low, values_on(tree, axis, chunk))
        tree.boxes[node, LOW, axis] = smallest(low)
        for chunk in range(start + count - WIDTH, start, -WIDTH):
            high = larger(high, values_on(tree, axis, chunk))
        tree.boxes[node, HIGH, axis] = largest(high)
    _measure_diameter(tree, node)


@inlined
def _fit_to_children(tree: Tree, node: int) -> None:
    one, other = first_child(tree, node), first_child(tree, node) + 1
    for axis in range(len(tree.columns)):
        low = min(bound(tree, one, LOW, axis), bound(tree, other, LOW, axis))
        high = max(bound(tree, one, HIGH, axis), bound(tree, other, HIGH, axis))
        tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis] = low, high
    _measure_diameter(tree, node)


@inlined
def _measure_diameter(tree: Tree, node: int) -> None:
    reduced = 0.0
    for axis in range(space_axes(tree)):
        reduced = accumulate_scalar(tree.norm, reduced, side_of(tree, node, axis))
    tree.diameters[node] = reduced
