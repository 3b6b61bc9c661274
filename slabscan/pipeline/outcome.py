"""What a run of the pipeline leaves behind."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..engine.caches import Caches
from ..engine.failures import CHANGED_INPUT
from ..engine.snapshots import frame_of, snapshot
from ..errors import InputError
from ..files.listing import mounted_files
from ..files.outputs import Output
from ..partitioning.plan import Plan
from ..points.cluster_index import ClusterIndex
from ..points.columns import PointColumns
from ..points.table import Table, plain_name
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
    blocks: dict[int, int]  # by slab, for those that were spread
    layers: list[Clusters]  # one for each Eps
    curve: Curve | None
    notes: tuple[str, ...]  # on the input
    layer: int = 0  # the one that all else here is about

    @property
    def clusters(self) -> Clusters:
        return self.layers[self.layer]

    def each_layer(self) -> list[Outcome]:
        return [replace(self, layer=layer) for layer in range(len(self.layers))]

    @property
    def label_columns(self) -> tuple[Column, Column]:
        """In the `labelled` rows, the cluster and whether a row is one of its model's points."""
        cluster, is_core = (F.col(plain_name(self._cluster_place + n)) for n in (0, 1))
        return cluster, cluster >= 0 if self.settings.hierarchy else is_core

    @property
    def _cluster_place(self) -> int:
        return len(self.columns.table.columns) + 2 * self.layer

    def longest_links(self, chosen: NDArray[np.intp]) -> NDArray[np.float64]:
        """For some clusters, the distance between embedded points at which each holds together."""
        found, eps = self.clusters, self.plan.eps
        if found.births is not None and found.longest_links is not None:
            # Copies of one point have no distance at all.
            lengths = np.where(found.longest_links > 0, found.longest_links, found.births / 100)
            return np.array([self.space.embed_eps(each) for each in lengths[chosen]])
        if np.ptp(eps):
            return eps[self.plan.owners(found.smallest[chosen])]
        several = self.settings.several_eps
        return np.full(
            len(chosen), self.space.embed_eps(several[self.layer]) if several else eps[0]
        )

    @property
    def users_eps(self) -> list[float]:
        """Each slab's Eps, in the user's unit."""
        if not isinstance(self.settings.eps, str):
            several = self.settings.several_eps
            return [several[self.layer] if several else self.settings.eps] * self.plan.slab_count
        return [float(f"{eps:.6g}") for eps in self.space.users_distance(self.plan.eps)]

    @cached_property
    def ended_ids(self) -> int:
        """How many clusters of the previous model have no successor."""
        if not (self.previous and self.clusters.carried):
            return 0
        return self.previous.ids.count() - int((self.clusters.ids < self.previous.next_id).sum())

    @cached_property
    def labelled(self) -> PointColumns:
        """The points in the labelled rows, keyed by their cluster."""
        files = mounted_files([self.saved.staged]) if self.saved else ()
        return self.columns.in_labelled(Table(self.rows, files), self._cluster_place)

    def cluster_index(self, chosen: NDArray[np.intp] | slice = slice(None)) -> ClusterIndex:
        groups = self.clusters.smallest[chosen, : self.space.group_axes] / GROUP_SPACING
        return ClusterIndex(groups, self.clusters.ids[chosen])

    def cluster_keys(self, chosen: NDArray[np.intp] | slice = slice(None)) -> dict[str, NDArray]:
        """The columns that tell the clusters apart in the labelled rows."""
        return self.cluster_index(chosen).as_columns(self.columns.reader.group_columns)

    def with_births(self, rows: DataFrame) -> DataFrame:
        """Takes a row for each of HDBSCAN's clusters, with its keys, and adds its `eps`."""
        keys = self.cluster_keys()
        births = frame_of(rows.sparkSession, pa.table({**keys, "eps": self.clusters.births}))
        return rows.join(births, list(keys))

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
