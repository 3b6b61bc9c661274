"""A model as the pipeline sees it, to predict with or to carry ids on from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from ..engine.snapshots import snapshot
from ..errors import InputError
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..points.reader import KEY
from ..rows.access import RowAccess
from ..space import Space
from .predict import Predictor


class ModelPoints(NamedTuple):
    cores: RowAccess
    routing: Plan  # that sends those to this run's slabs
    next_id: int = 0


@dataclass(frozen=True)
class StoredModel:
    cores: PointColumns  # keyed by their clusters
    predictor: Predictor
    stored_next_id: int | None  # format 1 has none

    @cached_property
    def ids(self) -> DataFrame:
        """A row for each cluster: its group as key0, ..., its group's numbers, and its KEY."""
        cores = self.cores
        groups = (value.alias(f"key{n}") for n, value in enumerate(cores.groups.values()))
        ids = cores.rows.select(*groups, *cores.reader.group_columns, KEY).distinct()
        is_few = not cores.groups and self.stored_next_id is not None
        return snapshot(ids, self.stored_next_id if is_few else None)

    @cached_property
    def next_id(self) -> int:
        if self.stored_next_id is not None:
            return self.stored_next_id
        return self.ids.selectExpr(f"coalesce(max({KEY}) + 1, 0)").collect()[0][0]

    def routing(self, space: Space, plan: Plan) -> Plan:
        """Sends a core point to each slab of another run whose points it may reach."""
        old = self.predictor.space
        stretch = np.divide(old.scale or 1, space.scale or 1)
        if space.metric == "cosine" and np.ptp(stretch):
            raise InputError(
                "With cosine, --previous needs the scale that its model was fitted with: "
                f"{','.join(map(repr, old.scale or ())) or 'none'}."
            )
        reach = self.predictor.regions.largest_eps * (
            1 if space.metric == "cosine" else stretch.max()
        )
        if old.time and space.time:
            reach = max(reach, replace(space.time, within=old.time.within).limit)
        return Plan(plan.root, float(reach / plan.eps.min()) * (1 + 1e-6))
