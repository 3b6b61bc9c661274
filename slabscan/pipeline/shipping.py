"""Sends each point to its owner, and to the slabs that it overlaps."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from partitioning.plan import Plan

from .blocks import Block, Packer, collapse, join_blocks
from .labels import MISSING, Labels, Twins
from .messages import Batches, Kind, Message, from_rows

INNER, SHARED, OVERLAP = range(3)


class Shipment(NamedTuple):
    slab: int
    block: Block
    roles: NDArray[np.uint8]  # INNER and SHARED points are owned; other slabs see the SHARED too


def ship(points: DataFrame, packer: Packer, plan: Plan) -> DataFrame:
    return from_rows(points, partial(_ship_partition, packer, plan))


def shipments(block: Block, plan: Plan) -> Iterator[Shipment]:
    if plan.slab_count == 1 and len(block.points):
        yield Shipment(0, block, np.full(len(block.points), INNER, np.uint8))
        return
    routes = list(plan.route(block.points))
    roles = np.full(len(block.points), INNER, np.uint8)
    for _, members in routes:
        roles[members.overlap] = SHARED
    for slab, members in routes:
        indices = np.concatenate(members)
        theirs = roles.take(indices)
        theirs[len(members.owned) :] = OVERLAP
        yield Shipment(slab, block.take(indices), theirs)


def join_shipments(parts: list[Shipment]) -> Shipment:
    """Empties the list, so that a slab is not held twice."""
    roles = np.concatenate([part.roles for part in parts])
    whole = Shipment(parts[0].slab, join_blocks([part.block for part in parts]), roles)
    parts.clear()
    return whole


def _ship_partition(packer: Packer, plan: Plan, batches: Batches) -> Iterator[Message]:
    by_position = packer.layout.by_position
    for turn, (rows, missing) in enumerate(packer.pack(batches)):
        # Rows with the same key need one label between them. Other copies need a note each.
        block, places = collapse(rows, rows.points if by_position else rows.keys)
        for shipment in shipments(block, plan):
            yield Message(Kind.POINTS, shipment, shipment.slab)
        any_task = turn + int(np.concatenate([rows.keys[:1], missing[:1]])[0, 0] >> 33) % 2**20
        if by_position and block is not rows:
            yield Message(Kind.LABELS, Twins.among(rows.keys, block.keys[places]), any_task)
        if len(missing):
            yield Message(Kind.LABELS, Labels(missing, np.full(len(missing), MISSING, np.int32)), any_task)
