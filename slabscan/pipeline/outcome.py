"""All that a run of the pipeline leaves behind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from ..partitioning.plan import Plan
from ..settings import Settings
from ..space import Space
from .clustering import SlabReport
from .curve import Curve
from .labels import Labelling
from .sampling import Sample
from .session import Caches
from .source import Source, prepare
from .table import Table


@dataclass(frozen=True)
class Outcome:
    settings: Settings
    source: Source
    space: Space
    sample: Sample
    plan: Plan
    slabs: list[SlabReport]
    sizes: NDArray[np.int64]  # rows of each cluster
    curve: Curve | None
    labelling: Labelling
    caches: Caches

    @property
    def users_eps(self) -> list[float]:
        """Each slab's Eps, in the user's unit."""
        if not isinstance(self.settings.eps, str):
            return [self.settings.eps] * self.plan.slab_count
        return [float(f"{eps:.6g}") for eps in self.space.users_distance(self.plan.eps)]

    def labelled_source(self, rows: DataFrame, decimal_mark: str | None = None) -> Source:
        """Find the coordinates and groups again in the labelled rows."""
        settings, dimensions = self.settings, self.source.layout.dimensions
        table = Table(rows, decimal_mark=decimal_mark)
        return prepare(table, settings.columns, settings.group_by, dimensions=dimensions)
