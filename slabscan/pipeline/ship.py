"""Sends each point to its owner, and to the slabs that it overlaps."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.shuffle import Shuffle
from ..partitioning.plan import Members, Plan
from ..points.batch import PointBatch, in_large_batches
from ..rows.access import RowAccess
from ..space import Space

# The role of a point that a slab sees but does not label.
OVERLAP = -1


class Shipment(NamedTuple):
    """Points for one slab."""

    partition: int  # the slab's number
    batch: PointBatch
    # For a point that the slab owns, how many other slabs see it too. Otherwise OVERLAP.
    roles: NDArray[np.int16]


class ModelShipment(NamedTuple):
    """A model's core points for one slab. They are looked up there, and get no label."""

    partition: int
    batch: PointBatch


def ship(access: RowAccess, space: Space, plan: Plan) -> Shuffle[Any]:
    return access.scan(partial(ship_partition, space, plan)).shuffle(Shipment)


def ship_model(cores: RowAccess, space: Space, plan: Plan) -> Shuffle[Any]:
    return cores.scan(partial(_ship_model_partition, space, plan)).shuffle(ModelShipment)


def ship_partition(space: Space, plan: Plan, batches: Iterator[PointBatch]) -> Iterator[Shipment]:
    for batch in in_large_batches(batches, plan.slab_count):
        points = space.embed(batch.coordinates)  # which also refuses impossible ones
        if plan.slab_count == 1 or not batch.size:
            yield Shipment(0, batch, np.zeros(batch.size, np.int16))
            continue
        routes = list(plan.route(points))
        sharers = _count_sharers(routes, batch.size)
        for place, (slab, members) in enumerate(routes):
            indices = np.concatenate(members)
            roles = sharers.take(indices)
            roles[len(members.owned) :] = OVERLAP
            # One slab is told of the rows that were left out, so that the driver hears of them.
            theirs = batch.take(indices)._replace(missing=batch.missing * (place == 0))
            yield Shipment(slab, theirs, roles)


def _count_sharers(routes: list[tuple[int, Members]], points: int) -> NDArray[np.int16]:
    sharers = np.zeros(points, np.int16)
    for _, members in routes:
        sharers[members.overlap] += 1
    return sharers


def _ship_model_partition(
    space: Space, plan: Plan, batches: Iterator[PointBatch]
) -> Iterator[ModelShipment]:
    for shipment in ship_partition(space, plan, batches):
        yield ModelShipment(shipment.partition, shipment.batch)
