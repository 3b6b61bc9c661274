"""The sample that the driver plans from.

A row is drawn by a hash of its coordinates, so the sample depends on the data alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.arrays.order import lexicographic_order
from .blocks import Block, Packer, collapse, join_blocks
from .messages import Batches, Kind, Message
from .scanning import Scan
from .source import fingerprint

LEAST_POINTS = 50_000
ROWS_PER_POINT = 5_000
MOST_VALUES = 4_000_000


@dataclass(frozen=True)
class Sample:
    points: NDArray[np.float64]  # distinct, in lexicographic order
    copies: NDArray[np.float64]
    work: NDArray[np.float64]  # how many shipped points each one stands for
    is_everything: bool
    rows: int  # of the whole input


def draw_sample(scan: Scan, packer: Packer, slabs: int | None = None) -> Sample:
    rows = scan.rows
    wanted = max(LEAST_POINTS, rows // ROWS_PER_POINT, 200 * (slabs or 0))
    wanted = min(wanted, MOST_VALUES // packer.layout.dimensions)
    step = max(1, rows // wanted)
    while True:
        drawn = (
            scan
            if step == 1
            else Scan(scan.points.where(fingerprint(packer.layout, 0) % step == 0))
        )
        blocks = drawn.run(partial(_distinct_blocks, packer)).reports()
        if not blocks:
            blocks = [
                Block(np.empty((0, 1), np.int64), np.empty((0, len(packer.space.axis_names))))
            ]
        sample = _distinct(join_blocks(blocks))
        if step == 1 or len(sample.points) >= wanted // 16:
            order = lexicographic_order(sample.points)
            copies = sample.counts[order]
            # A heap of copies travels as one point for each block.
            work = np.minimum(copies, math.ceil(rows / packer.layout.block_rows)) * step
            return Sample(sample.points[order], copies, work, step == 1, rows)
        # Duplicates have left few distinct points, so a larger share of them is needed.
        step = max(1, step * max(len(sample.points), 8) // wanted)


def _distinct_blocks(packer: Packer, batches: Batches) -> Iterator[Message]:
    blocks: list[Block] = []
    for block, _ in packer.pack(batches):
        blocks = [_distinct(join_blocks([*blocks, block]))]
    return (Message(Kind.REPORT, block) for block in blocks)


def _distinct(block: Block) -> Block:
    return collapse(block, block.points)[0]
