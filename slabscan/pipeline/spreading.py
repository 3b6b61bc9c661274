"""Decides which slabs are spread over pairs of blocks, and says how long that will take."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine.resources import Resources
from ..local_clustering.choice import has_many_dimensions, seconds_per_pair
from ..local_clustering.slab import Slab
from ..partitioning.plan import Plan
from ..progress import Progress
from ..space import Space
from .sample import Sample

# What a spread slab's own task holds for each point.
GATHERED_BYTES = 128
# Of one core. A slab that takes longer is worth the shuffle, and the user is told.
LONG_RUN_SECONDS = 30
_TASKS_PER_CORE = 5
_TIMED_POINTS = 6144
# Pairs times dimensions that any core gets through in a second, and that make a trial needless.
_LEAST_RATE = 2e10
# For one core: a value's way from the input into a task, and a task's start.
_SECONDS_PER_VALUE, _SECONDS_PER_TASK = 2.5e-8, 0.5


@dataclass(frozen=True)
class Spreading:
    sample: Sample
    space: Space
    resources: Resources
    min_pts: int

    def choose(
        self, plan: Plan, loads: dict[int, float], capacity: int, progress: Progress
    ) -> dict[int, int]:
        seconds = self._seconds(
            plan,
            {
                slab: load
                for slab, load in loads.items()
                if load > capacity or self._may_be_long(load)
            },
        )
        blocks = {
            slab: self._block_count(loads[slab])
            for slab, taken in seconds.items()
            if loads[slab] > capacity or taken > LONG_RUN_SECONDS
        }
        total = sum(
            seconds[slab] + self._overhead(loads[slab], count) for slab, count in blocks.items()
        )
        if total > LONG_RUN_SECONDS:
            points, cores = sum(loads[slab] for slab in blocks), self.resources.cores
            progress.say(
                f"No cut separates about {points:,.0f} points, so their pairs are compared. "
                f"On {cores:,} core(s) and no GPU, that takes about {_in_words(total / cores)}."
            )
        return blocks

    def _may_be_long(self, load: float) -> bool:
        dimensions = len(self.space.names)
        is_quadratic = has_many_dimensions(dimensions, self.space.norm)
        return is_quadratic and load**2 / 2 * dimensions / _LEAST_RATE > LONG_RUN_SECONDS

    def _seconds(self, plan: Plan, loads: dict[int, float]) -> dict[int, float]:
        """The largest slab's share of the sample is timed for all."""
        if not loads:
            return {}
        largest = max(loads, key=loads.__getitem__)
        members = np.concatenate(dict(plan.route(self.sample.points))[largest])
        rows = np.random.default_rng(0).permutation(members)[:_TIMED_POINTS]
        min_pts = max(2, round(self.min_pts * len(rows) / loads[largest]))
        space, eps = self.space, float(plan.eps[largest])
        sample = Slab(
            self.sample.points[rows], eps, min_pts, space.norm, group_axes=space.group_axes
        )
        rate = seconds_per_pair(sample, int(loads[largest]))
        return {slab: rate * load**2 / 2 for slab, load in loads.items()}

    def _block_count(self, load: float) -> int:
        """Two blocks fit a task, and there are several tasks for each core."""
        to_fit = 2 * load * self._bytes_per_point / self.resources.task_memory
        to_share = math.sqrt(2 * _TASKS_PER_CORE * self.resources.cores) - 0.5
        return max(2, math.ceil(to_fit), math.ceil(to_share))

    def _overhead(self, load: float, blocks: int) -> float:
        values = load * len(self.space.names) * (blocks + 1)
        return values * _SECONDS_PER_VALUE + blocks * (blocks + 1) / 2 * _SECONDS_PER_TASK

    @cached_property
    def _bytes_per_point(self) -> int:
        """Its values twice while they arrive, and the pairs that it may be kept in."""
        value_bytes = 4 if self.sample.is_single_precision else 8
        return 2 * value_bytes * len(self.space.names) + 32 * min(self.min_pts, 1000) + 256


def _in_words(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
