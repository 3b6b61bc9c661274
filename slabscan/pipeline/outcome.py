"""What a run of the pipeline leaves behind."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from ..engine.caches import Caches
from ..engine.failures import CHANGED_INPUT
from ..engine.snapshots import snapshot
from ..errors import InputError
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..settings import Settings
from ..space import Space
from .cluster import ClusterDetails
from .curve import Curve
from .sample import Sample
from .totals import Totals

CHECKSUM = "slabscan checksum"


class Clusters(NamedTuple):
    by_slab: dict[int, ClusterDetails]  # for the slabs that got any points
    sizes: NDArray[np.int64]  # rows of each cluster
    totals: Totals


@dataclass(frozen=True)
class Outcome:
    rows: DataFrame  # with their labels
    caches: Caches  # which those read
    is_saved: bool  # whether they come from the job's output, and no longer from the input
    settings: Settings
    columns: PointColumns  # of the input
    row_access: str
    space: Space
    sample: Sample
    plan: Plan
    clusters: Clusters
    curve: Curve | None
    notes: tuple[str, ...]  # on the input

    @property
    def users_eps(self) -> list[float]:
        """Each slab's Eps, in the user's unit."""
        if not isinstance(self.settings.eps, str):
            return [self.settings.eps] * self.plan.slab_count
        return [float(f"{eps:.6g}") for eps in self.space.users_distance(self.plan.eps)]

    @cached_property
    def labelled(self) -> PointColumns:
        """The points in the labelled rows, whose last two columns are the cluster and core flag."""
        return self.columns.in_labelled(self.rows)

    def detach(self, derived: DataFrame, checksum: int, values: int) -> DataFrame:
        """Copy a table that is derived from the rows, so that it never reads the input again.

        Its column CHECKSUM, which is dropped, must add up to `checksum`. Rows that the input has
        lost would otherwise go unnoticed. `values` is an upper bound on the table's size.
        """
        if self.is_saved:
            return derived.drop(CHECKSUM)
        copy = snapshot(derived, values)
        if (copy.groupBy().sum(CHECKSUM).collect()[0][0] or 0) != checksum:
            raise InputError(CHANGED_INPUT)
        return copy.drop(CHECKSUM)


class Prediction(NamedTuple):
    rows: DataFrame
    caches: Caches
    row_access: str
    totals: Totals
