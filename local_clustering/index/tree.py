"""A k-d tree with tight boxes, whose leaves each fit one SIMD vector.

Points are stored in tree order, column by column. A point's place in that order is its position.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, inlined
from ..machine.lanes import (
    WIDTH,
    Mask,
    at_most,
    first_lanes,
    lane_count,
    larger,
    largest,
    load,
    lowest_lane,
    smaller,
    smallest,
    spread,
    where,
    without_lowest,
)
from ..machine.threads import in_shares
from .norms import Norm, accumulate_scalar

ROOT, NO_NODE = 0, -1
START, STOP, CHILDREN = range(3)
LOW, HIGH = range(2)

# Splitting at the middle keeps boxes square, but on a heavy tail it makes the tree very deep. On a
# few axes, where building takes as long as searching, large nodes are split at the mean of a few of
# their points instead.
LARGE_NODE, FEW_AXES = 512, 3
POINTS_FOR_MEAN = 32
# Above this size a node is split one level at a time, so that threads can share its subtree.
SHARED_NODE = 1 << 16
POINTS_PER_RESERVED_NODE = 7


class Tree(NamedTuple):
    columns: NDArray[np.float64]  # axis, position; padded by WIDTH
    rows: NDArray[np.uint32]  # position -> row of the input
    nodes: NDArray[np.uint32]  # START, STOP, CHILDREN (the first of two; 0 in a leaf)
    boxes: NDArray[np.float64]  # node, LOW or HIGH, axis
    diameters: NDArray[np.float64]  # by node: its box's reduced diagonal, without the time
    leaves: NDArray[np.intp]  # in order of position
    norm: Norm


def build_tree(points: NDArray[np.float64], norm: Norm, threads: int) -> Tree:
    """Index one or more points, given row by row. A child always comes after its parent."""
    count, dimensions = points.shape
    tree = Tree(
        columns=np.empty((dimensions, count + WIDTH)),
        rows=np.arange(count, dtype=np.uint32),
        nodes=np.array([[0, count, 0]], np.uint32),
        boxes=np.empty((1, 2, dimensions)),
        diameters=np.empty(1),
        leaves=np.empty(0, np.intp),
        norm=norm,
    )
    tree.columns[:, count:] = 0
    in_shares(
        lambda share: np.copyto(tree.columns[:, share], points[share].T),
        count,
        threads,
        SHARED_NODE,
    )
    _fit_root(tree)
    while True:
        sizes = (tree.nodes[:, STOP] - tree.nodes[:, START]) * (tree.nodes[:, CHILDREN] == 0)
        if len(shared := np.flatnonzero(sizes > SHARED_NODE)):
            tree = _grow(tree, shared, np.full(len(shared), 2), threads)
        elif len(full := np.flatnonzero(sizes > WIDTH)):
            tree = _grow(tree, full, sizes[full] // POINTS_PER_RESERVED_NODE + 2, threads)
        else:
            leaves = np.flatnonzero(sizes)
            return tree._replace(leaves=leaves[np.argsort(tree.nodes[leaves, START])])


def in_tree_order(tree: Tree, values: NDArray) -> NDArray:
    """Values by row, as values by position, padded so that a leaf can load them."""
    ordered = np.zeros(len(values) + WIDTH, values.dtype)
    ordered[: len(values)] = values.take(tree.rows)
    return ordered


def _grow(tree: Tree, tops: NDArray[np.intp], budgets: NDArray, threads: int) -> Tree:
    """Split each top node as far as its budget of new nodes goes. Unused nodes stay empty."""
    known = len(tree.nodes)
    ends = known + np.cumsum(budgets, dtype=np.intp)
    starts = ends - budgets
    nodes = np.zeros((ends[-1], 3), np.uint32)
    boxes = np.empty((ends[-1], *tree.boxes.shape[1:]))
    diameters = np.empty(ends[-1])
    nodes[:known], boxes[:known], diameters[:known] = tree.nodes, tree.boxes, tree.diameters
    grown = tree._replace(nodes=nodes, boxes=boxes, diameters=diameters)
    in_shares(
        lambda share: _split_subtrees(grown, tops[share], starts[share], ends[share]),
        len(tops),
        threads,
    )
    return grown


@compiled
def _fit_root(tree: Tree) -> None:
    _fit_box(tree, as_index(ROOT))


@compiled
def _split_subtrees(tree: Tree, tops: NDArray, starts: NDArray, ends: NDArray) -> None:
    for index in range(len(tops)):
        node, waiting, free = tops[index], starts[index], starts[index]
        while node < free and free + 2 <= ends[index]:
            if size(tree, node) > WIDTH:
                _split(tree, node, free)
                free += 2
            node, waiting = waiting, waiting + 1


@inlined
def start_of(tree: Tree, node: int) -> int:
    return as_index(tree.nodes[np.uintp(node), START])


@inlined
def size(tree: Tree, node: int) -> int:
    return as_index(tree.nodes[np.uintp(node), STOP]) - start_of(tree, node)


@inlined
def first_child(tree: Tree, node: int) -> int:
    """Zero for a leaf. The second child follows the first."""
    return as_index(tree.nodes[np.uintp(node), CHILDREN])


@inlined
def child_holding(tree: Tree, node: int, position: int) -> int:
    """Or the child that is nearer to that position, if neither holds it."""
    child = first_child(tree, node)
    return child + (position >= start_of(tree, child + 1))


@inlined
def holds(tree: Tree, node: int, position: int) -> bool:
    return node != NO_NODE and 0 <= position - start_of(tree, node) < size(tree, node)


@inlined
def side_of(tree: Tree, node: int, axis: int) -> float:
    return tree.boxes[np.uintp(node), HIGH, axis] - tree.boxes[np.uintp(node), LOW, axis]


@inlined
def space_axes(tree: Tree) -> int:
    """How many axes there are besides time, which is also the place of the time axis."""
    return len(tree.columns) - (tree.norm.within > 0)


@inlined
def _split(tree: Tree, node: int, children: int) -> None:
    start = start_of(tree, node)
    stop = start + size(tree, node)
    axis = _widest_axis(tree, node)
    if tree.boxes[node, LOW, axis] == tree.boxes[node, HIGH, axis]:
        # All the points are equal, so any split will do. This one makes full leaves.
        middle = start + max(WIDTH, (stop - start) // (2 * WIDTH) * WIDTH)
    else:
        middle = _partition(tree, start, stop, axis, _choose_cut(tree, node, axis))
    tree.nodes[node, CHILDREN] = children
    tree.nodes[children, START], tree.nodes[children, STOP] = start, middle
    tree.nodes[children + 1, START], tree.nodes[children + 1, STOP] = middle, stop
    for child in range(children, children + 2):
        _fit_box(tree, child)


@inlined
def _widest_axis(tree: Tree, node: int) -> int:
    widest, widest_side = 0, -1.0
    for axis in range(len(tree.columns)):
        side = side_of(tree, node, axis)
        if side > widest_side:
            widest, widest_side = axis, side
    return widest


@inlined
def _choose_cut(tree: Tree, node: int, axis: int) -> float:
    """A value above the box's low side and not above its high side."""
    low, high = tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis]
    cut = (low + high) / 2
    if size(tree, node) >= LARGE_NODE and len(tree.columns) <= FEW_AXES:
        step = size(tree, node) // POINTS_FOR_MEAN
        cut = 0.0
        for index in range(POINTS_FOR_MEAN):
            cut += (
                tree.columns[axis, start_of(tree, node) + index * step + step // 2]
                / POINTS_FOR_MEAN
            )
    return cut if low < cut <= high else high


@inlined
def _partition(tree: Tree, start: int, stop: int, axis: int, cut: float) -> int:
    """Move the points below the cut to the front, and return where the others begin."""
    middle = stop
    for chunk in range(start, stop, WIDTH):
        middle -= lane_count(_not_below(tree, axis, chunk, cut) & first_lanes(stop - chunk))
    front, back = start - WIDTH, middle - WIDTH
    front_misplaced = back_misplaced = 0
    while True:
        while not front_misplaced:
            front += WIDTH
            if front >= middle:
                return middle
            front_misplaced = _not_below(tree, axis, front, cut) & first_lanes(middle - front)
        while not back_misplaced:
            back += WIDTH
            back_misplaced = ~_not_below(tree, axis, back, cut) & first_lanes(stop - back)
        _swap(tree, front + lowest_lane(front_misplaced), back + lowest_lane(back_misplaced))
        front_misplaced = without_lowest(front_misplaced)
        back_misplaced = without_lowest(back_misplaced)


@inlined
def _not_below(tree: Tree, axis: int, chunk: int, cut: float) -> Mask:
    return at_most(spread(cut), load(tree.columns, axis * tree.columns.shape[1] + chunk))


@inlined
def _swap(tree: Tree, one: int, other: int) -> None:
    a, b = np.uintp(one), np.uintp(other)  # unsigned indices need no check for wrapping round
    tree.rows[a], tree.rows[b] = tree.rows[b], tree.rows[a]
    for axis in range(len(tree.columns)):
        tree.columns[axis, a], tree.columns[axis, b] = tree.columns[axis, b], tree.columns[axis, a]


@inlined
def _fit_box(tree: Tree, node: int) -> None:
    start, count = start_of(tree, node), size(tree, node)
    for axis in range(len(tree.columns)):
        offset = axis * tree.columns.shape[1] + start
        first = spread(tree.columns[axis, start])
        low = high = where(first_lanes(count), load(tree.columns, offset), first)
        for chunk in range(count - WIDTH, 0, -WIDTH):
            values = load(tree.columns, offset + chunk)
            low, high = smaller(low, values), larger(high, values)
        tree.boxes[node, LOW, axis], tree.boxes[node, HIGH, axis] = smallest(low), largest(high)
    tree.diameters[node] = _diameter(tree, node)


@inlined
def _diameter(tree: Tree, node: int) -> float:
    reduced = 0.0
    for axis in range(space_axes(tree)):
        reduced = accumulate_scalar(tree.norm, reduced, side_of(tree, node, axis))
    return reduced
