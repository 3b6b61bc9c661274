"""An executor's work on one slab: cluster it, and tell the others what they need to know."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.eps.k_distance import Neighbours, gather_neighbours
from ..local_clustering.labelling import cluster_slab
from ..local_clustering.slab import Kernel, LocalClusters, Slab
from ..partitioning.plan import Plan
from ..space import units_per_weight
from .blocks import Block, Packer
from .curve import Curve
from .labels import Homes, encode
from .merging import OwnView, Sighting
from .messages import Kind, Message
from .resources import task_threads
from .shipping import INNER, OVERLAP, SHARED, Shipment, join_shipments


class SlabReport(NamedTuple):
    slab: int
    smallest: NDArray[np.float64]  # by local cluster: its smallest core point
    sizes: NDArray[np.int64]  # by local cluster: its rows that no other slab sees
    rows: int
    overlap: int
    shared: int
    core_rows: int
    queries: int
    seconds: float
    curve: Curve | None


@dataclass(frozen=True)
class SlabWork:
    packer: Packer
    plan: Plan
    kernel: Kernel
    homes: Homes
    threads: int | None
    probes: NDArray[np.float64] | None = None  # to measure the k-distance at, on the way

    def __call__(self, bodies: Iterator[Any]) -> Iterator[Message]:
        slabs = defaultdict(list)
        for body in bodies:
            if isinstance(body, Shipment):
                slabs[body.slab].append(body)
            else:
                yield self.homes.message(body)
        for parts in slabs.values():
            stops = np.cumsum([len(part.roles) for part in parts])
            yield from self._cluster(join_shipments(parts), stops)

    def _cluster(self, shipment: Shipment, stops: NDArray[np.intp]) -> Iterator[Message]:
        started = time.perf_counter()
        number, block, roles = shipment
        overlap, shared = np.flatnonzero(roles == OVERLAP), np.flatnonzero(roles == SHARED)
        owners = np.full(len(roles), number, np.int32)
        owners[overlap] = self.plan.owners(block.points[overlap])
        local = cluster_slab(self._slab(shipment, owners), self.kernel)
        codes, counts, is_inner = encode(local.labels, local.is_core), block.counts, roles == INNER
        report = SlabReport(
            slab=number,
            smallest=self._sort_keys(local),
            sizes=_sizes(local, counts * is_inner),
            rows=int(counts.sum() - counts[overlap].sum()),
            overlap=int(counts[overlap].sum()),
            shared=len(shared),
            core_rows=int(counts.sum(where=local.is_core & (roles != OVERLAP))),
            queries=local.queries,
            seconds=time.perf_counter() - started,
            curve=self._curve(number, block),
        )
        yield Message(Kind.REPORT, report)
        for part in map(slice, [0, *stops], stops):  # each came from one run, and goes back whole
            keys = block.keys[part].compress(is_inner[part], axis=0)
            yield from self.homes.send(keys, codes[part].compress(is_inner[part]), number)
        if len(shared):
            view = OwnView(number, block.keys[shared], codes[shared], counts[shared])
            yield Message(Kind.SHARED, view, number)
        for owner in np.unique(np.concatenate([owners[shared[:1]], owners[overlap]])):
            chosen = (owners == owner) & ~is_inner
            yield Message(Kind.SHARED, _sighting(shipment, local, chosen, int(owner)), owner)

    def _slab(self, shipment: Shipment, owners: NDArray[np.int32]) -> Slab:
        block, eps, min_pts = shipment.block, self.plan.eps, self.packer.min_pts
        is_weighted = block.weights is not None
        return Slab(
            points=block.points,
            eps=float(eps[shipment.slab]),
            min_pts=min_pts * units_per_weight(min_pts) if is_weighted else min_pts,
            norm=self.packer.space.norm,
            weights=block.weights if is_weighted else block.copies,
            owned=shipment.roles != OVERLAP if len(eps) > 1 else None,
            owner_eps=eps[owners] if np.ptp(eps) else None,
            group_axes=self.packer.space.group_axes,
            threads=task_threads(self.threads),
        )

    def _sort_keys(self, local: LocalClusters) -> NDArray[np.float64]:
        """A lone slab's clusters are in order already, so the driver needs only their groups."""
        is_alone = self.plan.slab_count == 1
        return local.smallest[:, : self.packer.space.group_axes] if is_alone else local.smallest

    def _curve(self, slab: int, block: Block) -> Curve | None:
        if self.probes is None:
            return None
        probes, norm = self.probes[self.plan.owners(self.probes) == slab], self.packer.space.norm
        found = Neighbours.none(len(probes), self.packer.min_pts)
        gather_neighbours(
            found, probes, block.points, block.counts, norm, task_threads(self.threads)
        )
        return Curve.of(probes, found.k_distances(norm))


def _sizes(local: LocalClusters, counts: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.bincount(local.labels + 1, counts, len(local.smallest) + 1)[1:].astype(np.int64)


def _sighting(shipment: Shipment, local: LocalClusters, chosen: NDArray, owner: int) -> Sighting:
    """What this slab knows of the chosen points, which that owner shares."""
    block = shipment.block
    cores = np.flatnonzero(chosen & local.is_core & (owner != shipment.slab))
    contacts = local.contacts[chosen[local.contacts[:, 0]]]
    rows, nearest, distances = (part[chosen[local.borders.rows]] for part in local.borders)
    return Sighting(
        slab=shipment.slab,
        owner=owner,
        touching=block.keys[np.concatenate([cores, contacts[:, 0]])],
        touched=np.concatenate([local.labels[cores], contacts[:, 1]]).astype(np.int32),
        bordering=block.keys[rows],
        bordered=local.labels[rows].astype(np.int32),
        distances=distances,
        cores=block.points[nearest],
    )
