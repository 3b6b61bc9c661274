"""Labels new rows from a model's core points, through the same slabs as a clustering."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..local_clustering.index.borders import NOWHERE
from ..local_clustering.prediction import nearest_cores
from ..partitioning.plan import Node, Plan
from ..progress import Progress
from ..space import Space
from .blocks import Block, Packer, join_blocks
from .labels import NO_RENUMBERING, NOISE, Homes, Labelling
from .messages import Batches, Kind, Message
from .planning import Planning
from .resources import Resources, task_threads
from .sampling import Sample, draw_sample
from .scanning import scanning
from .session import Caches
from .shipping import Shipment, homes_for, ship, shipments, to_slabs
from .source import Source


class Tally(NamedTuple):
    rows: int
    noise: int


class Prediction(NamedTuple):
    source: Source
    labelling: Labelling
    tally: Tally  # of the usable rows
    caches: Caches


class _Cores(NamedTuple):
    slab: int
    block: Block  # a core point's key is its cluster


def predict(
    source: Source,
    cores: Source,
    space: Space,
    regions: Node,
    progress: Progress,
) -> Prediction:
    if source.layout.dimensions != len(space.names):
        raise InputError(
            f"The model has {len(space.names)} coordinate(s), but these columns have "
            f"{source.layout.dimensions}. Name columns like those that it was fitted on."
        )
    resources, caches = Resources(source.rows.sparkSession), Caches()
    packer = Packer(source.layout, replace(space, names=source.coordinate_names), 1)
    core_packer = Packer(cores.layout, space, 1)
    with scanning(source) as scan, scanning(cores) as core_scan:
        with progress.phase("sample"):
            few, few_cores = (each.on_driver(len(space.names)) for each in (scan, core_scan))
            if few and few_cores:
                scan, core_scan = few, few_cores
            sample = draw_sample(scan, packer)
            both = _together(sample, draw_sample(core_scan, core_packer))
        with progress.phase("plan"):
            plan = Planning(both, packer, resources).by_size(regions, suit_cluster=True)
        with progress.phase("predict"):
            homes = homes_for(source, sample.rows, resources)
            rows = ship(scan, packer, Plan(plan.root, overlap=0), homes)
            known = core_scan.run(partial(_ship_cores, core_packer, plan))
            shipped = to_slabs(rows.joined(known), plan, homes)
            work = _PredictWork(plan, space, homes, resources.threads(plan.slab_count))
            labels = shipped.through(work).kept(caches)
            tally = Tally(*map(sum, zip(Tally(0, 0), *labels.reports(), strict=True)))
    return Prediction(source, Labelling(labels, homes, NO_RENUMBERING, sample.rows), tally, caches)


def _together(one: Sample, other: Sample) -> Sample:
    points = np.concatenate([one.points, other.points])
    work = np.concatenate([one.work, other.work])
    return replace(one, points=points, copies=work, work=work)


def _ship_cores(packer: Packer, plan: Plan, batches: Batches) -> Iterator[Message]:
    for block, _ in packer.pack(batches):
        for shipment in shipments(block, plan):
            yield Message(Kind.POINTS, _Cores(shipment.slab, shipment.block), shipment.slab)


@dataclass(frozen=True)
class _PredictWork:
    plan: Plan
    space: Space
    homes: Homes
    threads: int | None

    def __call__(self, bodies: Iterator[Any]) -> Iterator[Message]:
        rows: dict[int, list[Block]] = defaultdict(list)
        cores: dict[int, list[Block]] = defaultdict(list)
        for body in bodies:
            if isinstance(body, Shipment | _Cores):
                (rows if isinstance(body, Shipment) else cores)[body.slab].append(body.block)
            else:
                yield self.homes.message(body)
        for slab, blocks in rows.items():
            new = join_blocks(blocks)
            codes = self._codes(slab, new.points, cores[slab])
            yield Message(
                Kind.REPORT, Tally(int(new.counts.sum()), int(new.counts[codes < 0].sum()))
            )
            stops = np.cumsum([len(block.keys) for block in blocks])
            for block, theirs in zip(blocks, np.split(codes, stops), strict=False):
                yield from self.homes.send(block.keys, theirs)

    def _codes(self, slab: int, points: NDArray, blocks: list[Block]) -> NDArray[np.int32]:
        if not blocks:
            return np.full(len(points), NOISE, np.int32)
        cores, eps = join_blocks(blocks), self.plan.eps
        core_eps = np.full(len(cores.points), eps[slab])
        if np.ptp(eps):
            core_eps = np.minimum(core_eps, eps[self.plan.owners(cores.points)])
        nearest = nearest_cores(
            points,
            cores.points,
            core_eps,
            self.space.norm,
            self.space.group_axes,
            task_threads(self.threads),
        )
        return np.where(nearest == NOWHERE, NOISE, cores.keys[nearest, 0] << 1).astype(np.int32)
