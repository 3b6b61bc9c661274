"""A fitted clustering's core points, which label new rows."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from .errors import InputError
from .files.parquet import as_table
from .geography import check_column_names
from .names import check_free
from .partitioning.plan import Leaf, Node, node_from_json
from .pipeline.attaching import attach
from .pipeline.outcome import Outcome
from .pipeline.pieces import Piece
from .pipeline.predicting import Prediction, predict
from .pipeline.source import Source, prepare
from .pipeline.table import POSITION, Table
from .progress import Progress
from .settings import Names, column_names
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
    _pieces: tuple[Piece, ...] = ()  # of the core points

    def predict(
        self,
        df: DataFrame,
        columns: Names | None = None,
        *,
        group_by: Names | None = None,
        prefix: str = "",
    ) -> DataFrame:
        """The rows with a `cluster` column, which is null where a coordinate is missing.

        `columns` and `group_by` default to the names that the model was fitted with.
        """
        return self._predicted(df, columns, group_by, f"{prefix}cluster")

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
            raise InputError(f"There is no model at {path}. Make one with --save-model.") from None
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

    def _predicted(
        self, df: DataFrame, columns: Names | None, group_by: Names | None, name: str
    ) -> DataFrame:
        check_free([name], df.columns)
        prediction = self._run(as_table(df), columns, group_by, Progress())
        return prediction.caches.tie_to(attach(prediction.source, prediction.labelling, [name]))

    def _run(
        self,
        table: Table,
        columns: Names | None,
        group_by: Names | None,
        progress: Progress,
    ) -> Prediction:
        columns = column_names("columns", self.columns if columns is None else columns)
        group_by = column_names("group columns", self.group_by if group_by is None else group_by)
        check_column_names(columns, self._space.metric)
        if len(group_by) != len(self.group_by):
            raise InputError(f"The model has {len(self.group_by)} group column(s). Name as many.")
        stored = self.core_points.columns[:-1]
        # A core point's cluster travels in the place of a row's key.
        known = Table(
            self.core_points, notes=(POSITION,), pieces=self._pieces, position_column="cluster"
        )
        cores = prepare(
            known,
            stored[len(group_by) :],
            stored[: len(group_by)],
            dimensions=len(self._space.names),
        )
        types = [field.dataType for field in self.core_points.schema.fields[: len(group_by)]]
        source = prepare(
            table, columns, group_by, dimensions=len(self._space.names), group_types=types
        )
        space = replace(self._space, group_axes=source.layout.group_axes)
        return predict(source, cores, space, self._regions, progress)


def build_model(outcome: Outcome, labelled: Source) -> Model:
    """Takes labelled rows, whose last two columns are ours."""
    cluster, is_core = labelled.last_columns(2)
    groups = [
        F.col(name).alias(f"group{place}")
        for place, name in enumerate(labelled.group_columns.values())
    ]
    kept: list[Any] = [*groups, *labelled.layout.coordinates, F.col(cluster).alias("cluster")]
    core_points = labelled.rows.where(is_core).select(*kept).distinct()
    eps = outcome.plan.eps
    regions = outcome.plan.root if np.ptp(eps) else Leaf(float(eps[0]))
    settings = outcome.settings
    return Model(core_points, settings.columns, settings.group_by, outcome.space, regions)
