"""DBSCAN for Spark DataFrames."""

import inspect
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, Concatenate

from pyspark.sql import DataFrame

from .arguments import AUTO, Names, Scale
from .engine.caches import caches_of, release_all
from .errors import InputError
from .model import Model
from .model_building import build_model
from .pipeline.outcome import Outcome
from .pipeline.preparing import checked_columns
from .pipeline.run import cluster
from .points.table import Table
from .progress import Progress
from .reports.cluster_table import cluster_table, of_each_eps
from .reports.k_distances import KDistances, measure_k_distances
from .reports.outlines import check_has_outlines, with_outlines
from .reports.summary import Summary, summarise
from .settings import Settings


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

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        from .reports.page import in_frame

        return in_frame(self._page)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report, one page that needs no network, to a file on this machine."""
        if not os.fspath(path).lower().endswith((".html", ".htm")):
            raise InputError("The report is a web page. Give it a name that ends in .html.")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(self._page, encoding="utf-8")

    @cached_property
    def _page(self) -> str:
        from .reports.page import render_page  # late, because Bokeh is slow to import

        return render_page(self._outcome, self.summary)

    @cached_property
    def outlines(self) -> DataFrame:
        """The table of clusters with an `area` and a `geometry`: each one's outline, as WKB.

        It needs two coordinates or haversine, and reads the input as `clusters` does.
        """
        check_has_outlines(self._outcome.space)
        layers = zip(self._outcome.each_layer(), self._tables, strict=True)
        return of_each_eps(self._outcome, [with_outlines(*layer) for layer in layers])

    @cached_property
    def clusters(self) -> DataFrame:
        """A row for each cluster: its size, centre, bounds, radius and more.

        The first use reads the input again. After that, the table no longer depends on it.
        """
        return of_each_eps(self._outcome, self._tables)

    @cached_property
    def _tables(self) -> list[DataFrame]:
        return list(map(cluster_table, self._outcome.each_layer()))

    @cached_property
    def model(self) -> Model:
        """The core points, to label new rows with.

        The first use reads the input once more. After that, the model no longer depends on it.
        """
        self._outcome.settings.check_has_model()
        return build_model(self._outcome)


def _with_arguments_of[**Keywords, Result](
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
            A list gives the columns `cluster_1`, `is_core_1`, `cluster_2` and so on.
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
        time: A column of times. Neighbours must also be at most `within` apart in it.
        within: Seconds, a timedelta, or a time such as "30s", "10min", "2h" or "7d".
        min_cluster_size: A cluster of fewer rows becomes noise.
        where: A condition in SQL. Only the rows that meet it are clustered and returned.
        previous: A model, or its path, whose cluster ids are to be kept.
        algorithm: "dbscan", or "hdbscan", which takes `min_cluster_size` in place of `eps`. Its
            `min_pts` is that size unless it is given.
        max_eps: HDBSCAN's longest link, which lets the data be cut into slabs.
        min_eps: HDBSCAN keeps clusters together that are closer than this.
        selection: "eom" (excess of mass), or "leaf" for HDBSCAN's smallest clusters.
        device: "cpu" or "cuda". By default a task uses the GPU that Spark has given it, if any.
        progress: Whether to show the phases on a terminal or in a notebook.

    Raises:
        InputError: The arguments or the data are wrong.
        PartitioningError: The data cannot be cut as asked.
    """
    return _fit(df, settings)


@_with_arguments_of(Settings.checked)
def dbscan(df: DataFrame, settings: Settings) -> DataFrame:
    """The rows with `cluster` (-1 for noise) and `is_core`. It takes the arguments of `fit`."""
    return _fit(df, settings).rows


@_with_arguments_of(partial(Settings.checked, algorithm="hdbscan"))
def hdbscan(df: DataFrame, settings: Settings) -> DataFrame:
    """The rows with `cluster` (-1 for noise) and `probability`. It takes the arguments of `fit`.

    It needs `min_cluster_size`, and `max_eps` for more data than one task holds.
    """
    return _fit(df, settings).rows


def kdist(
    df: DataFrame,
    columns: Names,
    *,
    min_pts: int,
    metric: str | None = None,
    scale: Scale = None,
    group_by: Names | None = None,
    time: str | None = None,
    within: float | str | timedelta | None = None,
    where: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    progress: bool = True,
) -> KDistances:
    """The k-distance curve, and the Eps that it suggests. The arguments are those of `fit`."""
    given = {name: value for name, value in locals().items() if name != "df"}
    settings = Settings.checked(eps=AUTO, **given)
    return measure_k_distances(_table(df), settings, Progress.in_python(progress))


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
    table, progress, previous = _table(df), Progress.in_python(settings.progress), settings.previous
    if isinstance(previous, str):
        previous = Model.load(df.sparkSession, previous)
    if not isinstance(previous, Model | None):
        raise InputError("--previous takes a model, such as `fit(...).model`, or the path of one.")
    columns = checked_columns(table, settings)
    stored = previous._as_previous(columns) if previous else None
    return Clustering(cluster(columns, settings, progress, previous=stored), progress)


def _table(df: DataFrame) -> Table:
    if not hasattr(df, "sparkSession") or df.isStreaming:
        raise InputError(
            "The input must be a Spark DataFrame that is not streaming. "
            "For arrays and pandas, use slabscan.sklearn.DBSCAN."
        )
    return Table(df)
