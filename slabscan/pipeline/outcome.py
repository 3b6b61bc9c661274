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
from ..files.listing import mounted_files
from ..files.outputs import Output
from ..partitioning.plan import Plan
from ..points.columns import PointColumns
from ..points.table import Table
from ..settings import Settings
from ..space import GROUP_SPACING, Space
from .curve import Curve
from .number import Clusters
from .sample import Sample
from .stored import StoredModel
from .totals import Totals

CHECKSUM = "slabscan checksum"


@dataclass(frozen=True)
class Outcome:
    rows: DataFrame  # with their labels
    caches: Caches  # which those read
    saved: Output | None  # if they come from the job's output, and no longer from the input
    settings: Settings
    columns: PointColumns  # of the input
    previous: StoredModel | None
    row_access: str
    is_on_driver: bool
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
    def ended_ids(self) -> int:
        """How many clusters of the previous model have no successor."""
        if not (self.previous and self.clusters.carried):
            return 0
        return self.previous.ids.count() - int((self.clusters.ids < self.previous.next_id).sum())

    @cached_property
    def labelled(self) -> PointColumns:
        """The points in the labelled rows, whose last two columns are the cluster and core flag."""
        files = mounted_files([self.saved.staged]) if self.saved else ()
        return self.columns.in_labelled(Table(self.rows, files), len(self.rows.columns) - 2)

    def cluster_keys(self, chosen: NDArray[np.intp] | slice = slice(None)) -> dict[str, NDArray]:
        """What tells the clusters apart in the labelled rows: the group's numbers, and the id."""
        groups = self.clusters.smallest[chosen, : self.space.group_axes].T / GROUP_SPACING
        keys = dict(zip(self.columns.reader.group_columns, groups, strict=True))
        return {**keys, "cluster": self.clusters.ids[chosen].astype(np.int64)}

    def detach(self, derived: DataFrame, checksum: int, values: int) -> DataFrame:
        """Copy a table that is derived from the rows, so that it never reads the input again.

        Its column CHECKSUM, which is dropped, must add up to `checksum`. Rows that the input has
        lost would otherwise go unnoticed. `values` is an upper bound on the table's size.
        """
        if self.saved:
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
