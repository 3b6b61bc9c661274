"""DBSCAN for Spark DataFrames."""

from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from .errors import InputError
from .files.parquet import as_table
from .model import Model, build_model
from .pipeline.attaching import attach
from .pipeline.outcome import Outcome
from .pipeline.run import cluster
from .progress import Progress
from .reports.cluster_table import cluster_table
from .reports.summary import Summary, summarise
from .settings import Names, Scale, Settings


class Clustering:
    """What `fit` found.

    Attributes:
        rows: The input's rows with `cluster` (-1 for noise) and `is_core`.
        summary: Counts, slabs and time for each phase. Print it.
    """

    def __init__(self, outcome: Outcome, progress: Progress) -> None:
        self._outcome = outcome
        rows = attach(outcome.source, outcome.labelling, outcome.settings.label_columns)
        self.rows: DataFrame = outcome.caches.tie_to(rows)
        self.summary: Summary = summarise(outcome, progress.seconds)

    @cached_property
    def clusters(self) -> DataFrame:
        """One row for each cluster: its size, core count, centre and bounds."""
        return cluster_table(self._outcome.labelled_source(self.rows), self._outcome.settings)

    @cached_property
    def model(self) -> Model:
        """The core points, to label new rows with."""
        return build_model(self._outcome, self._outcome.labelled_source(self.rows))


def fit(
    df: DataFrame,
    columns: Names,
    *,
    eps: float | str,
    min_pts: int,
    metric: str | None = None,
    scale: Scale = None,
    kernel: str = "exact",
    slabs: int | None = None,
    max_attempts: int | None = None,
    weight: str | None = None,
    group_by: Names | None = None,
    prefix: str = "",
) -> Clustering:
    """Cluster the rows of a DataFrame. This runs Spark jobs at once.

    Args:
        df: Other columns, of any name or type, pass through untouched.
        columns: Columns of numbers or times, or one array or ML vector column.
        eps: The neighbourhood's radius, inclusive; "auto" or "per-slab" read it off the
            k-distance curve. With haversine, metres, or a length such as "500m" or "2km".
        min_pts: The neighbours, or their weight, that make a point core. It counts itself.
        metric: "euclidean" (the default), "haversine" (latitude, then longitude, in degrees),
            "manhattan", "chebyshev" or "cosine".
        scale: A number for each column to divide it by, or "standard".
        kernel: "exact", "ring", "representatives", "fdbscan" or "gfdbscan".
        slabs: Exactly this many slabs on one axis, in place of a plan that suits the data.
        max_attempts: Try at most this many axes for each cut.
        weight: A column of weights.
        group_by: Columns whose groups are clustered apart.
        prefix: Put before the names of the new columns.

    Raises:
        InputError: The arguments or the data are wrong.
        PartitioningError: The data cannot be cut as asked.
    """
    settings = Settings.checked(
        columns,
        eps=eps,
        min_pts=min_pts,
        metric=metric,
        scale=scale,
        kernel=kernel,
        slabs=slabs,
        max_attempts=max_attempts,
        weight=weight,
        group_by=group_by,
        prefix=prefix,
    )
    if not hasattr(df, "sparkSession") or df.isStreaming:
        raise InputError(
            "The input must be a Spark DataFrame that is not streaming. "
            "For arrays and pandas, use slabscan.sklearn.DBSCAN."
        )
    progress = Progress()
    return Clustering(cluster(as_table(df), settings, progress), progress)


def dbscan(
    df: DataFrame, columns: Names, *, eps: float | str, min_pts: int, **options: Any
) -> DataFrame:
    """The rows with `cluster` (-1 for noise) and `is_core`. It takes the arguments of `fit`."""
    return fit(df, columns, eps=eps, min_pts=min_pts, **options).rows
