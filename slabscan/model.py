"""A fitted clustering's core points, which label new rows."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from .errors import InputError
from .files.outputs import Output
from .names import check_free, spelt_out
from .partitioning.plan import Leaf, Node, node_from_json
from .pipeline.outcome import CHECKSUM, Outcome, Prediction
from .pipeline.preparing import check_geography
from .pipeline.run import predict
from .points.columns import PointColumns, find_point_columns
from .points.table import Table
from .progress import Progress
from .settings import Names, Spelling, column_names
from .space import Space

FORMAT_VERSION = 1
SETTINGS, CORE_POINTS = "settings", "core_points"


@dataclass(frozen=True)
class Model:
    """Gives a new row the cluster of its nearest core point within Eps, or else -1."""

    core_points: DataFrame  # group0, ...; x0, ... or the vector x0; cluster
    columns: tuple[str, ...]
    group_by: tuple[str, ...]
    _space: Space
    _regions: Node  # where each Eps holds
    _core_files: tuple[Path, ...] = ()  # as `Table.parquet_files`

    def predict(
        self,
        df: DataFrame,
        columns: Names | None = None,
        *,
        group_by: Names | None = None,
        prefix: str = "",
        decimal: str | None = None,
        date_format: str | None = None,
    ) -> DataFrame:
        """The rows with a `cluster` column, which is null where a coordinate is missing.

        `columns` and `group_by` default to the names that the model was fitted with. The other
        arguments are those of `fit`. The labels stay in Spark's cache until `slabscan.release`
        frees them.
        """
        new = self._point_columns(
            Table(df), columns, group_by, Spelling.checked(decimal, date_format)
        )
        return self._predicted(new, f"{prefix}cluster")

    def save(self, path: str) -> None:
        """Write the model to a new directory. It holds the raw coordinates of the core points."""
        settings = {
            "format_version": FORMAT_VERSION,
            "columns": self.columns,
            "group_by": self.group_by,
            "coordinates": self._space.names,
            "metric": self._space.metric,
            "scale": self._space.scale,
            "regions": asdict(self._regions),
        }
        line = self.core_points.sparkSession.range(1, numPartitions=1).select(
            F.lit(json.dumps(settings))
        )
        try:
            self.core_points.write.parquet(f"{path}/{CORE_POINTS}")
            line.write.text(f"{path}/{SETTINGS}")  # last, so that half a model never loads
        except AnalysisException as error:
            if "already exists" not in str(error):
                raise
            raise InputError(f"There is a model at {path} already. Choose another path.") from None

    @classmethod
    def load(cls, spark: SparkSession, path: str) -> "Model":
        try:
            settings = json.loads(spark.read.text(f"{path}/{SETTINGS}").collect()[0][0])
            core_points = spark.read.parquet(f"{path}/{CORE_POINTS}")
        except (AnalysisException, IndexError, ValueError):
            raise InputError(
                f"There is no model at {path}. Check the path, or save one there."
            ) from None
        if settings["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model at {path} comes from a newer slabscan. Upgrade to read it."
            )
        scale = settings["scale"] and tuple(settings["scale"])
        space = Space(settings["metric"], tuple(settings["coordinates"]), scale)
        regions = node_from_json(settings["regions"])
        return cls(
            core_points, tuple(settings["columns"]), tuple(settings["group_by"]), space, regions
        )

    def _predicted(self, new: PointColumns, name: str) -> DataFrame:
        prediction = self._run(new, name, Progress())
        return prediction.caches.belonging_to(prediction.rows)

    def _run(
        self, new: PointColumns, name: str, progress: Progress, output: Output | None = None
    ) -> Prediction:
        check_free([name], new.table.columns)
        space = replace(new.reader.space, scale=self._space.scale)
        return predict(new, self._core_columns(), space, self._regions, name, progress, output)

    def _point_columns(
        self, table: Table, columns: Names | None, group_by: Names | None, spelling: Spelling
    ) -> PointColumns:
        columns = column_names("columns", self.columns if columns is None else columns)
        group_by = column_names("group columns", self.group_by if group_by is None else group_by)
        if len(group_by) != len(self.group_by):
            raise InputError(f"The model has {len(self.group_by)} group column(s). Name as many.")
        dimensions = len(self._space.names)
        found = find_point_columns(
            table,
            columns,
            group_by,
            metric=self._space.metric,
            spelling=spelling,
            dimensions=dimensions,
            group_types=[field.dataType for field in self.core_points.schema][: len(group_by)],
        )
        if found.reader.dimensions != dimensions:
            raise InputError(
                f"The model has {dimensions} coordinate(s), but these columns have "
                f"{found.reader.dimensions}. Name columns like those that it was fitted on."
            )
        # The names that it was fitted with have been accepted, perhaps by an earlier release.
        if found.reader.space.names != self._space.names or any(a.point_axis for a in found.axes):
            check_geography(found, self._space.metric)
        return found

    def _core_columns(self) -> PointColumns:
        *stored, cluster = self.core_points.columns
        return find_point_columns(
            Table(self.core_points, parquet_files=self._core_files),
            stored[len(self.group_by) :],
            stored[: len(self.group_by)],
            metric=self._space.metric,
            dimensions=len(self._space.names),
            key=cluster,
        )


def build_model(outcome: Outcome) -> Model:
    labelled, totals = outcome.labelled, outcome.clusters.totals
    cluster, is_core = labelled.users_columns[-2:]
    groups = [value.alias(f"group{place}") for place, value in enumerate(labelled.groups.values())]
    kept = [
        *groups,
        *map(F.col, labelled.reader.coordinate_columns),
        F.col(cluster).alias("cluster"),
    ]
    distinct = labelled.rows.where(is_core).groupBy(*kept)
    core_points = outcome.detach(
        distinct.agg(F.sum(labelled.checksum).alias(CHECKSUM)),
        totals.core_checksum,
        values=totals.core * (len(groups) + labelled.reader.dimensions + 2),
    )
    eps = outcome.plan.eps
    regions = outcome.plan.root if np.ptp(eps) else Leaf(float(eps[0]))
    settings = outcome.settings
    columns = spelt_out(settings.columns, outcome.columns.table.columns)
    return Model(core_points, columns, settings.group_by, outcome.space, regions)
