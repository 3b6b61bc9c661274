"""Builds the tree, with threads that each split some of its subtrees."""

import numpy as np
from numpy.typing import NDArray

from ..machine.compiled import as_index, compiled, read_only
from ..machine.lanes import WIDTH
from ..machine.threads import POINTS_PER_SHARE, in_shares
from .boxes import fit_large_boxes, prepare_box
from .norms import Norm
from .splitting import new_side_bits, split
from .tree import CHILDREN, ROOT, START, STOP, Tree, first_child, size

# The top of the tree is split one level at a time, until the threads can share the subtrees.
_SUBTREES_PER_THREAD, _LEAST_SUBTREE = 3, 1 << 15
_POINTS_PER_RESERVED_NODE = 9


def build_tree(points: NDArray[np.float64], norm: Norm, threads: int) -> Tree:
    """Index one or more points, given row by row. A child always comes after its parent."""
    tree = _single_node(np.ascontiguousarray(points, np.float64), norm, threads)
    most = max(len(points) // (_SUBTREES_PER_THREAD * threads), _LEAST_SUBTREE)
    while True:
        sizes = (tree.nodes[:, STOP] - tree.nodes[:, START]) * (tree.nodes[:, CHILDREN] == 0)
        tops = np.flatnonzero(sizes > WIDTH)
        if not len(tops):
            break
        tops = tops[np.argsort(sizes[tops])[::-1]]  # so that no thread begins a large one last
        budgets = sizes[tops] // _POINTS_PER_RESERVED_NODE + 2
        if threads > 1 and sizes[tops[0]] > most:
            tops = tops[sizes[tops] > most]
            budgets = np.full(len(tops), 2)
        tree = _grow(tree, tops, budgets, threads)
    tree = tree._replace(leaves=np.empty(np.count_nonzero(sizes), np.intp))
    _list_leaves(tree)
    fit_large_boxes(tree)
    return tree


def _single_node(points: NDArray[np.float64], norm: Norm, threads: int) -> Tree:
    count, dimensions = points.shape
    tree = Tree(
        columns=np.empty((dimensions, count + WIDTH)),
        rows=np.empty(count, np.uint32),
        nodes=np.array([[0, count, 0]], np.uint32),
        boxes=np.empty((1, 2, dimensions)),
        diameters=np.empty(1),
        leaves=np.empty(0, np.intp),
        norm=norm,
    )
    tree.columns[:, count:] = 0
    in_shares(
        lambda share: _copy_points(read_only(points), share.start, share.stop, tree),
        count,
        threads,
        POINTS_PER_SHARE,
    )
    _prepare_root(tree)
    return tree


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

    def split_subtrees(share: slice) -> None:
        stack, side_bits = np.empty(budgets[share].max(), np.intp), new_side_bits(tree)
        _split_subtrees(grown, tops[share], starts[share], ends[share], stack, side_bits)

    in_shares(split_subtrees, len(tops), threads)
    return grown


@compiled
def _copy_points(points: NDArray, start: int, stop: int, tree: Tree) -> None:
    for row in range(np.uintp(start), np.uintp(stop)):
        tree.rows[row] = row
        for axis in range(len(tree.columns)):
            tree.columns[axis, row] = points[row, axis]


@compiled
def _prepare_root(tree: Tree) -> None:
    prepare_box(tree, as_index(ROOT))


@compiled
def _split_subtrees(
    tree: Tree, tops: NDArray, starts: NDArray, ends: NDArray, stack: NDArray, side_bits: NDArray
) -> None:
    """Depth first, so that the points of the next node are still in the processor's cache."""
    for index in range(len(tops)):
        stack[0], height, free = tops[index], 1, starts[index]
        while height and free + 2 <= ends[index]:
            height -= 1
            split(tree, stack[height], free, side_bits)
            for child in (free + 1, free):
                stack[height] = child
                height += size(tree, child) > WIDTH
            free += 2


@compiled
def _list_leaves(tree: Tree) -> None:
    """The stack grows from the list's end. It has room, since each node on it holds a leaf."""
    leaves, count, top = tree.leaves, 0, len(tree.leaves) - 1
    leaves[top] = ROOT
    while top < len(leaves):
        child = first_child(tree, leaves[top])
        if child:
            leaves[top - 1], leaves[top] = child, child + 1
            top -= 1
        else:
            leaves[count] = leaves[top]
            count, top = count + 1, top + 1
