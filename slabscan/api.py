"""DBSCAN for Spark DataFrames."""

import inspect
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyspark.sql import DataFrame

from .engine.caches import caches_of, release_all
from .errors import InputError
from .model import Model, build_model
from .pipeline.outcome import Outcome
from .pipeline.run import cluster
from .points.table import Table
from .progress import Progress
from .reports.cluster_table import cluster_table
from .reports.summary import Summary, summarise
from .settings import Settings

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result")


class Clustering:
    """What `fit` found.

    Attributes:
        rows: The input's rows with `cluster` (-1 for noise) and `is_core`. An action on them reads
            the input again, and fails if a row is not one that `fit` labelled.
        summary: Counts, slabs and time for each phase. Print it.
    """

    def __init__(self, outcome: Outcome, progress: Progress) -> None:
        self._outcome = outcome
        self.rows: DataFrame = outcome.caches.belonging_to(outcome.rows)
        self.summary: Summary = summarise(outcome, progress.seconds).in_python_terms()

    @cached_property
    def clusters(self) -> DataFrame:
        """A row for each cluster: its size, core count, centre and bounds.

        The first use reads the input once more. After that, the table no longer depends on it.
        """
        return cluster_table(self._outcome)

    @cached_property
    def model(self) -> Model:
        """The core points, to label new rows with.

        The first use reads the input once more. After that, the model no longer depends on it.
        """
        return build_model(self._outcome)


def _with_arguments_of(
    check: Callable[Keywords, Settings],
) -> Callable[
    [Callable[[DataFrame, Settings], Result]], Callable[Concatenate[DataFrame, Keywords], Result]
]:
    """Users pass the arguments of `check`, and the function gets the settings made from them."""

    def decorate(function: Callable[[DataFrame, Settings], Result]) -> Any:
        @wraps(function)
        def call(df: DataFrame, *arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(df, check(*arguments, **keywords))

        own = inspect.signature(function)
        parameters = [own.parameters["df"], *inspect.signature(check).parameters.values()]
        call.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        return call

    return decorate


@_with_arguments_of(Settings.checked)
def fit(df: DataFrame, settings: Settings) -> Clustering:
    """Cluster the rows of a DataFrame. This runs Spark jobs at once.

    The labels stay in Spark's cache until `slabscan.release` frees them.

    Args:
        df: Other columns, of any name or type, pass through untouched.
        columns: Columns of numbers, times or points (WKB, WKT or a spatial type), or one array or
            ML vector column. A name may also be a part, such as "location.lat" or "xy[1]", a
            range such as "e0..e767", or a pattern such as "e*".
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
        decimal: "point" or "comma", for numbers in text that could have either.
        date_format: "dmy", "mdy", "ymd" or a strptime pattern, for ambiguous dates in text.

    Raises:
        InputError: The arguments or the data are wrong.
        PartitioningError: The data cannot be cut as asked.
    """
    return _fit(df, settings)


@_with_arguments_of(Settings.checked)
def dbscan(df: DataFrame, settings: Settings) -> DataFrame:
    """The rows with `cluster` (-1 for noise) and `is_core`. It takes the arguments of `fit`."""
    return _fit(df, settings).rows


def release(result: Clustering | DataFrame | None = None) -> None:
    """Free the cached labels of what `fit`, `dbscan` or `predict` returned, or else of all results.

    A released result still gives the right labels, but each action on it computes them again.
    """
    if result is None:
        release_all()
    elif caches := caches_of(result.rows if isinstance(result, Clustering) else result):
        caches.release()
    else:
        raise InputError(
            "slabscan.release takes what fit, dbscan or predict returned, and not a DataFrame "
            "derived from it. Without an argument it frees the labels of all results."
        )


def _fit(df: DataFrame, settings: Settings) -> Clustering:
    if not hasattr(df, "sparkSession") or df.isStreaming:
        raise InputError(
            "The input must be a Spark DataFrame that is not streaming. "
            "For arrays and pandas, use slabscan.sklearn.DBSCAN."
        )
    progress = Progress()
    return Clustering(cluster(Table(df), settings, progress), progress)
