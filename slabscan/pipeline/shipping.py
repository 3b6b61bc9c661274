"""Sends each point to its owner, and to the slabs that it overlaps."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..partitioning.plan import Plan
from .blocks import Block, Packer, collapse, join_blocks
from .labels import MISSING, Homes, Twins
from .mail import Mail
from .messages import Batches, Kind, Message
from .resources import Resources
from .scanning import Scan
from .source import Source

INNER, SHARED, OVERLAP = range(3)


class Shipment(NamedTuple):
    slab: int
    block: Block
    roles: NDArray[np.uint8]  # INNER and SHARED points are owned; other slabs see the SHARED too


def ship(scan: Scan, packer: Packer, plan: Plan, homes: Homes) -> Mail:
    return scan.run(partial(ship_partition, packer, plan, homes))


def to_slabs(shipped: Mail, plan: Plan, homes: Homes) -> Mail:
    """Labels pass through too, and a table of mostly copies has more of those than of points."""
    return shipped.delivered(max(plan.slab_count, homes.count), Kind.POINTS, Kind.LABELS)


def homes_for(source: Source, rows: int, resources: Resources) -> Homes:
    return Homes.for_rows(rows, resources.cores, source.layout.by_position, source.pieces)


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


def ship_partition(packer: Packer, plan: Plan, homes: Homes, batches: Batches) -> Iterator[Message]:
    """Labels that need no clustering go along, and a slab's task passes them on."""
    for block, missing in packer.pack(batches):
        yield from homes.send(missing, np.full(len(missing), MISSING, np.int32))
        for distinct, twins in _without_copies(block, homes):
            yield from (Message(Kind.POINTS, each, each.slab) for each in shipments(distinct, plan))
            if twins:
                yield homes.message(twins)


def _without_copies(block: Block, homes: Homes) -> Iterator[tuple[Block, Twins | None]]:
    if not homes.by_position:
        yield collapse(block, block.keys)[0], None
        return
    for run, chosen in homes.split(block.keys):
        rows = block.take(chosen)
        distinct, places = collapse(rows, rows.points)
        if distinct is rows:
            yield rows, None
            continue
        keys, originals = rows.keys[:, 0] - run, distinct.keys[places, 0] - run
        copies = keys != originals
        yield (
            distinct,
            Twins(keys[copies].astype(np.uint32), originals[copies].astype(np.uint32), run),
        )
