"""A fitted clustering's core points, which label new rows."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from . import __version__
from .arguments import Names, checked_condition, checked_device, column_names
from .errors import InputError
from .files.commit import replacing
from .files.listing import mounted_files
from .files.outputs import Output
from .files.storage import Location, locate
from .names import check_free, listing
from .partitioning.plan import Node, node_from_json
from .pipeline.outcome import Prediction
from .pipeline.predict import Births, Predictor
from .pipeline.preparing import check_geography
from .pipeline.run import predict
from .pipeline.stored import StoredModel
from .points.cluster_index import ClusterIndex
from .points.columns import PointColumns, find_point_columns
from .points.condition import rows_where
from .points.reader import KEY, TIME
from .points.table import Table
from .progress import Progress
from .settings import Spelling
from .space import Space, TimeAxis

FORMAT_VERSION = 2
SETTINGS, CORE_POINTS, BIRTHS = "settings", "core_points", "births"


@dataclass(frozen=True, repr=False)
class Model:
    """Gives a new row the cluster of its nearest core point within Eps, or else -1.

    With HDBSCAN, all the clustered points count as core, and Eps is that of their cluster's birth.
    """

    core_points: DataFrame  # group0, ...; x0, ... or the vector x0; perhaps time; cluster
    columns: tuple[str, ...]
    group_by: tuple[str, ...]
    _space: Space
    _regions: Node  # where each Eps holds
    _next_id: int | None
    _births: DataFrame | None = None  # with HDBSCAN: group0, ...; cluster; eps
    _core_files: tuple[Path, ...] = ()  # as `Table.parquet_files`

    def __repr__(self) -> str:
        return f"<slabscan.Model of {listing(self.columns)}>"

    def predict(
        self,
        df: DataFrame,
        columns: Names | None = None,
        *,
        group_by: Names | None = None,
        time: str | None = None,
        where: str | None = None,
        prefix: str = "",
        decimal: str | None = None,
        date_format: str | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> DataFrame:
        """The rows with a `cluster` column, which is null where a coordinate is missing.

        `columns`, `group_by` and `time` default to the names that the model was fitted with. The
        other arguments are those of `fit`. The labels stay in Spark's cache until
        `slabscan.release` frees them.
        """
        table = rows_where(Table(df), checked_condition(where))
        spelling = Spelling.checked(decimal, date_format)
        new = self._point_columns(table, columns, group_by, time, spelling)
        return self._predicted(new, f"{prefix}cluster", Progress.in_python(progress), device)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model to a directory. It holds the raw coordinates of the core points.

        With `overwrite`, an earlier model there is replaced once the new one is whole.
        """
        spark, path = self.core_points.sparkSession, os.fspath(path)
        if not overwrite:
            self._write(path)
            return
        output = Output.at("The model", locate(path, spark), is_file=False)
        with replacing(output, {"slabscan": __version__}, spark):
            self._write(output.staged.uri)

    @classmethod
    def load(cls, spark: SparkSession, path: str | os.PathLike[str]) -> Model:
        path = os.fspath(path)
        try:
            settings = json.loads(spark.read.text(f"{path}/{SETTINGS}").collect()[0][0])
            core_points = spark.read.parquet(f"{path}/{CORE_POINTS}")
        except AnalysisException, IndexError, ValueError:
            raise InputError(
                f"There is no model at {path}. Check the path, or save one there."
            ) from None
        if settings["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model at {path} comes from a newer slabscan. Upgrade to read it."
            )
        scale = settings["scale"] and tuple(settings["scale"])
        time = TimeAxis(**settings["time"]) if settings.get("time") else None
        return cls(
            core_points,
            tuple(settings["columns"]),
            tuple(settings["group_by"]),
            Space(settings["metric"], tuple(settings["coordinates"]), scale, time=time),
            node_from_json(settings["regions"]),
            settings.get("next_id"),
            spark.read.parquet(f"{path}/{BIRTHS}")
            if settings.get("algorithm") == "hdbscan"
            else None,
        )

    @classmethod
    def _at(cls, spark: SparkSession, place: Location) -> Model:
        """For the job, which can read mounted core points with Arrow."""
        model = cls.load(spark, place.literal)
        return replace(model, _core_files=mounted_files([place.child(CORE_POINTS)]))

    def _write(self, path: str) -> None:
        settings: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "algorithm": "dbscan" if self._births is None else "hdbscan",
            "columns": self.columns,
            "group_by": self.group_by,
            "coordinates": self._space.names,
            "metric": self._space.metric,
            "scale": self._space.scale,
            "time": self._space.time and asdict(self._space.time),
            "regions": asdict(self._regions),
            "next_id": self._next_id,
        }
        line = self.core_points.sparkSession.range(1, numPartitions=1).select(
            F.lit(json.dumps(settings))
        )
        try:
            self.core_points.write.parquet(f"{path}/{CORE_POINTS}")
            if self._births is not None:
                self._births.write.parquet(f"{path}/{BIRTHS}")
            line.write.text(f"{path}/{SETTINGS}")  # last, so that half a model never loads
        except AnalysisException as error:
            if "already exists" not in str(error):
                raise
            raise InputError(
                f"There is a model at {path} already. Add overwrite=True, or choose another path."
            ) from None

    def _predicted(
        self, new: PointColumns, name: str, progress: Progress, device: str | None
    ) -> DataFrame:
        prediction = self._run(new, name, progress, device=device)
        return prediction.caches.belonging_to(prediction.rows)

    def _run(
        self,
        new: PointColumns,
        name: str,
        progress: Progress,
        output: Output | None = None,
        device: str | None = None,
    ) -> Prediction:
        check_free([name], new.table.columns)
        return predict(new, self._stored(new), name, progress, output, checked_device(device))

    def _time_name(self, given: str | None) -> str | None:
        if given and not self._space.time:
            raise InputError("The model was fitted without a time. Leave --time out.")
        return given or (self._space.time.name if self._space.time else None)

    def _point_columns(
        self,
        table: Table,
        columns: Names | None,
        group_by: Names | None,
        time: str | None,
        spelling: Spelling,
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
            time=self._time_name(time),
            dimensions=dimensions,
            group_types=[field.dataType for field in self.core_points.schema][: len(group_by)],
        )
        names = found.reader.space.names
        if len(names) != dimensions:
            raise InputError(
                f"The model has {dimensions} coordinate(s), but these columns have "
                f"{len(names)}. Name columns like those that it was fitted on."
            )
        # The names that it was fitted with have been accepted, perhaps by an earlier release.
        if names != self._space.names or any(axis.point_axis for axis in found.axes):
            check_geography(found, self._space.metric)
        return found

    def _as_previous(self, new: PointColumns) -> StoredModel:
        """For a run that carries this model's ids on."""
        old, space = self._space, new.reader.space
        compared = {
            "metric": ([old.metric], [space.metric]),
            "columns": (old.names, space.names),
            "time": (
                old.names_with_time[len(old.names) :],
                space.names_with_time[len(space.names) :],
            ),
            "groups": (self.group_by, new.group_names),
        }
        for what, (theirs, ours) in compared.items():
            if [name.casefold() for name in theirs] != [name.casefold() for name in ours]:
                raise InputError(
                    f"The model for --previous has the {what} ({listing(theirs) or 'none'}), and "
                    f"this run has ({listing(ours) or 'none'}). Use the same, or start anew."
                )
        stored = self._stored(new, [new.table.rows.schema[n].dataType for n in new.group_places])
        stored.ids  # noqa: B018 (read now, because the new model may take this one's place)
        return stored

    def _stored(self, new: PointColumns, group_types: list[DataType] | None = None) -> StoredModel:
        *stored, cluster = self.core_points.columns
        groups, has_time = len(self.group_by), bool(self._space.time)
        cores = find_point_columns(
            Table(self.core_points, parquet_files=self._core_files),
            stored[groups : len(stored) - has_time],
            stored[:groups],
            metric=self._space.metric,
            time=TIME if has_time else None,
            dimensions=len(self._space.names),
            group_types=group_types or (),
            key=cluster,
        )
        space = replace(new.reader.space, scale=self._space.scale, time=self._space.time)
        births = None if self._births is None else _collect_births(self._births, group_types)
        return StoredModel(cores, Predictor(space, self._regions, births), self._next_id)


def _collect_births(stored: DataFrame, group_types: list[DataType] | None) -> Births:
    *groups, cluster, eps = stored.columns
    columns = find_point_columns(
        Table(stored), [eps], groups, group_types=group_types or (), key=cluster
    )
    names = columns.reader.group_columns
    rows = columns.points.dropDuplicates([*names, KEY]).toArrow()
    numbers = np.array([rows[name].to_numpy() for name in names], float)
    index = ClusterIndex(numbers.reshape(len(names), len(rows)).T, rows[KEY].to_numpy())
    return Births(index, rows["x0"].to_numpy())
