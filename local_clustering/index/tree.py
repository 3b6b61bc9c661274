"""A k-d tree with tight boxes, whose leaves each fit one SIMD vector.

Points are stored in tree order, column by column. A point's place in that order is its position.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, inlined
from ..machine.lanes import WIDTH, Lanes, load
from .norms import Norm

ROOT, NO_NODE = 0, -1
START, STOP, CHILDREN = range(3)
LOW, HIGH = range(2)


class Tree(NamedTuple):
    columns: NDArray[np.float64]  # axis, position; padded by WIDTH
    rows: NDArray[np.uint32]  # position -> row of the input
    nodes: NDArray[np.uint32]  # START, STOP, CHILDREN (the first of two; 0 in a leaf)
    boxes: NDArray[np.float64]  # node, LOW or HIGH, axis
    diameters: NDArray[np.float64]  # by node: its box's reduced diagonal, without the time
    leaves: NDArray[np.intp]  # in order of position
    norm: Norm


def in_tree_order(tree: Tree, values: NDArray) -> NDArray:
    """Values by row, as values by position, padded so that a leaf can load them."""
    ordered = np.zeros(len(values) + WIDTH, values.dtype)
    ordered[: len(values)] = values.take(tree.rows)
    return ordered


@inlined
def space_axes(tree: Tree) -> int:
    """How many axes there are besides time, which is also the place of the time axis."""
    return len(tree.columns) - (tree.norm.within > 0)


@inlined
def values_on(tree: Tree, axis: int, start: int) -> Lanes:
    return load(tree.columns, axis * tree.columns.shape[1] + start)


@inlined
def start_of(tree: Tree, node: int) -> int:
    return _field(tree, node, START)


@inlined
def size(tree: Tree, node: int) -> int:
    return _field(tree, node, STOP) - start_of(tree, node)


@inlined
def first_child(tree: Tree, node: int) -> int:
    """Zero for a leaf. The second child follows the first."""
    return _field(tree, node, CHILDREN)


@inlined
def child_holding(tree: Tree, node: int, position: int) -> int:
    """Or the child that is nearer to that position, if neither holds it."""
    child = first_child(tree, node)
    return child + (position >= start_of(tree, child + 1))


@inlined
def holds(tree: Tree, node: int, position: int) -> bool:
    return node != NO_NODE and 0 <= position - start_of(tree, node) < size(tree, node)


@inlined
def bound(tree: Tree, node: int, side: int, axis: int) -> float:
    """The LOW or the HIGH side of a node's box."""
    return tree.boxes.flat[(2 * node + side) * len(tree.columns) + axis]


@inlined
def side_of(tree: Tree, node: int, axis: int) -> float:
    return bound(tree, node, HIGH, axis) - bound(tree, node, LOW, axis)


@inlined
def _field(tree: Tree, node: int, field: int) -> int:
    """A flat index needs no multiplication by a stride that is known only at run time."""
    return as_index(tree.nodes.flat[3 * node + field])
