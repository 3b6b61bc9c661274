"""Decides the slabs, from the sample and from what the cluster has to offer."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import PER_SLAB
from ..engine.resources import TASK_MEMORY_SETTING, Resources
from ..errors import PartitioningError
from ..local_clustering.kernels import KERNELS
from ..partitioning.plan import Leaf, Node, Plan
from ..partitioning.planner import NoBalancedCuts, Planner, TooDense
from ..progress import Progress
from ..rows.access import RowAccess
from ..settings import Settings
from ..space import ANY_DISTANCE, Space
from .choosing_eps import auto_eps, density_regions, with_own_eps
from .curve import Curve, measure_curve
from .sample import Sample
from .spreading import GATHERED_BYTES, Spreading

SLAB_POINTS = 2_000_000
SLAB_VALUES = 16_000_000
# Below this, one task with all its executor's threads is quicker than cutting and merging.
LEAST_POINTS_TO_SHARE = 200_000
# An Arrow batch holds 2 GiB, and only a slab of vectors is cut into several.
MOST_SHIPPED_BYTES = 1_800_000_000
_AXES_EXPLAINED = 8
# HDBSCAN needs the core distances of the points that its own are linked with.
HIERARCHY_OVERLAP = 2
# For each point, beyond what DBSCAN with one Eps takes.
_HIERARCHY_BYTES, _LAYER_BYTES = 96, 16


class Planned(NamedTuple):
    plan: Plan
    space: Space  # suited to the plan's Eps
    sample: Sample  # in that space
    curve: Curve | None  # if Eps had to be read off it
    blocks: dict[int, int]  # by slab, for those that are spread


def make_plan(
    access: RowAccess,
    space: Space,
    sample: Sample,
    settings: Settings,
    resources: Resources,
    progress: Progress,
) -> Planned:
    kernel = KERNELS[settings.kernel]
    needs_curve = isinstance(settings.eps, str) and len(sample.points)
    curve = measure_curve(access, space, sample, settings.min_pts) if needs_curve else None
    if settings.hierarchy:
        max_eps = settings.hierarchy.max_eps
        eps = space.embed_eps(max_eps) if max_eps else ANY_DISTANCE
    elif isinstance(settings.eps, float):
        eps = space.embed_eps(settings.eps)
    else:
        eps = auto_eps(curve.distances, space) if curve else 1.0  # with no rows, any Eps will do
    suited = space.suited_to(min([eps, *map(space.embed_eps, settings.several_eps)]))
    sample, space = sample.moved(space, suited), suited
    planning = Planning(
        sample,
        space,
        access.reader.is_array,
        resources,
        overlap=HIERARCHY_OVERLAP if settings.hierarchy else kernel.overlap,
        max_attempts=settings.max_attempts,
        can_spread=kernel.is_exact and not settings.hierarchy,
        min_pts=settings.min_pts,
        more_bytes=_HIERARCHY_BYTES
        if settings.hierarchy
        else _LAYER_BYTES * len(settings.several_eps),
    )
    # Size slabs by the executor count only for the exact kernel: the other kernels' labels depend
    # on the cuts. Under per-slab, the slabs are the regions that the user is shown.
    suit_cluster = kernel.is_exact and settings.eps != PER_SLAB and not access.is_on_driver
    try:
        plan = planning.for_clustering(settings, eps, curve, suit_cluster)
    except PartitioningError:
        if settings.hierarchy and not settings.slabs:
            raise planning.needing_max_eps(eps) from None
        raise
    return Planned(plan, space, sample, curve, planning.blocks(plan, progress, access.is_on_driver))


@dataclass(frozen=True)
class Planning:
    sample: Sample
    space: Space
    is_array: bool
    resources: Resources
    overlap: float = 1
    max_attempts: int | None = None
    can_spread: bool = True
    min_pts: int = 1
    more_bytes: int = 0  # for each point

    def for_clustering(
        self, settings: Settings, eps: float, curve: Curve | None, suit_cluster: bool
    ) -> Plan:
        space = self.space
        regions: Node = Leaf(eps)
        if settings.slabs and len(self.sample.points):
            regions = self._exactly(settings.slabs, eps)
        if curve and settings.eps == PER_SLAB:
            regions = (
                with_own_eps(regions, curve, space, eps)
                if settings.slabs
                else density_regions(curve, space, settings.min_pts)
            )
        if settings.slabs:
            self._check_fit(Plan(regions, self.overlap))
            return Plan(regions, self.overlap)
        return self.by_size(regions, suit_cluster)

    def by_size(self, regions: Node, suit_cluster: bool) -> Plan:
        """Cut the regions into slabs that fit a task, and that keep every core busy."""
        load = float(self.sample.work.sum())
        most_values = SLAB_VALUES / self.sample.points.shape[1]
        target = min(SLAB_POINTS, most_values, self._capacity / 2)
        if suit_cluster and load > min(LEAST_POINTS_TO_SHARE, self._capacity):
            cores = min(self.resources.cores, math.ceil(2 * load / LEAST_POINTS_TO_SHARE))
            waves = math.ceil(load / target / cores)
            target = load / (waves * cores)
        try:
            return self._planner(self.sample.work).by_size(regions, target, self._most_in_slab)
        except TooDense as spot:
            raise PartitioningError(
                f"About {spot.load:,.0f} points around {self.space.describe(spot.centre)} "
                f"lie too close for any cut to split them, and one task holds "
                f"{self._most_in_slab:,}. "
                f"Lower Eps, or give the executors more memory and set {TASK_MEMORY_SETTING}."
            ) from None

    def needing_max_eps(self, too_large: float) -> PartitioningError:
        """It names a round value with which HDBSCAN's slabs would fit their tasks."""
        widest = min(too_large, np.ptp(self.sample.points[:, self.space.place], axis=0).max() / 4)
        power = math.floor(math.log10(self.space.users_distance(np.array(widest)) or 1))
        remedy = f"Give the executors more memory, and set {TASK_MEMORY_SETTING}."
        for value in (
            float(f"{first}e{n}") for n in range(power, power - 6, -1) for first in (5, 2, 1)
        ):
            if (eps := self.space.embed_eps(value)) < widest:
                with suppress(PartitioningError):
                    self.by_size(Leaf(eps), suit_cluster=False)
                    remedy = (
                        f"--max-eps {value:g} would work: no longer link then joins two points."
                    )
                    break
        limit = "Without --max-eps" if too_large == ANY_DISTANCE else "With this --max-eps"
        return PartitioningError(
            f"{limit}, the points cannot be cut into slabs that fit a task, which holds "
            f"{self._capacity:,}. {remedy}"
        )

    def blocks(self, plan: Plan, progress: Progress, is_on_driver: bool) -> dict[int, int]:
        """For the slabs that are too large for one task, or would keep it too long."""
        if not self.can_spread or is_on_driver:
            return {}
        spreading = Spreading(self.sample, self.space, self.resources, self.min_pts)
        return spreading.choose(plan, self._loads(plan), self._capacity, progress)

    def _loads(self, plan: Plan) -> dict[int, float]:
        routes = plan.route(self.sample.points)
        return {slab: self.sample.work[np.concatenate(members)].sum() for slab, members in routes}

    def _exactly(self, slabs: int, eps: float) -> Node:
        rows = self.sample.copies
        if not self.sample.is_everything:
            # A much repeated point that was drawn says little about those that were not.
            rows = np.minimum(rows, max(1, rows.sum() / slabs / 16))
        try:
            return self._planner(rows).exactly(slabs, eps).root
        except NoBalancedCuts as failure:
            names = self.space.axis_names
            reasons = [f"\n  {names[axis]}: {why}" for axis, why in failure.obstacles.items()]
            raise PartitioningError(
                f"No axis gives {slabs} balanced slabs, after {len(reasons)} attempt(s):"
                + "".join(reasons[:_AXES_EXPLAINED])
                + "\n  ..." * (len(reasons) > _AXES_EXPLAINED)
                + f"\n--slabs {failure.workable} would work, or leave --slabs out."
            ) from None

    def _check_fit(self, plan: Plan) -> None:
        for slab, load in self._loads(plan).items():
            if load > self._most_in_slab:
                raise PartitioningError(
                    f"Slab {slab} would get about {load:,.0f} points, and one task holds "
                    f"{self._most_in_slab:,}. Raise --slabs, or leave it out."
                )

    def _planner(self, weights: NDArray[np.float64]) -> Planner:
        space = self.space
        axes = [0] * bool(space.group_axes) + list(range(space.group_axes, len(space.axis_names)))
        return Planner(self.sample.points, weights, axes, self.max_attempts, self.overlap)

    @cached_property
    def _most_in_slab(self) -> int:
        """A spread slab's task keeps the coordinates on disk."""
        gathered = self.resources.task_memory // (GATHERED_BYTES + self.more_bytes)
        return max(self._capacity, gathered * self.can_spread)

    @cached_property
    def _capacity(self) -> int:
        """The most points that one task can hold."""
        shipped = 8 * self.sample.points.shape[1] + 32
        in_memory = self.resources.task_memory // (3 * shipped + 32 + self.more_bytes)
        if self.is_array:
            return in_memory
        return min(in_memory, MOST_SHIPPED_BYTES // shipped)
