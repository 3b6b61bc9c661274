"""The arguments of a clustering, checked once for every interface, before Spark is needed."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import timedelta
from typing import Any

from .arguments import (
    AUTO,
    PER_SLAB,
    STANDARD,
    Names,
    Scale,
    checked_condition,
    checked_date_format,
    checked_device,
    choice,
    column_names,
    divisors,
    duration,
    length,
    list_of_eps,
    one_eps,
    whole_number,
)
from .errors import InputError
from .geography import check_column_names
from .names import listing

METRICS = ("euclidean", "haversine", "manhattan", "chebyshev", "cosine")
KERNEL_NAMES = ("exact", "ring", "representatives", "fdbscan", "gfdbscan")
ALGORITHMS, SELECTIONS = ("dbscan", "hdbscan"), ("eom", "leaf")

MAX_SLABS = 4096
MAX_MIN_PTS = 10**9
MAX_K = 100_000
# The time for the core distances grows with its square.
MAX_HDBSCAN_MIN_PTS = 2_000

_DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Spelling:
    """How text spells its numbers and dates, as far as the user has said."""

    decimal_mark: str | None = None
    date_format: str | None = None  # one of DATE_ORDERS, or a pattern for strptime

    @classmethod
    def checked(cls, decimal: str | None, date_format: str | None) -> Spelling:
        mark = decimal and _DECIMAL_MARKS[choice("decimal mark", decimal, tuple(_DECIMAL_MARKS))]
        return cls(mark, date_format and checked_date_format(str(date_format)))


@dataclass(frozen=True)
class HierarchySettings:
    """Those that only HDBSCAN has."""

    max_eps: float | None
    min_eps: float
    selection: str

    @classmethod
    def checked(
        cls, max_eps: Any, min_eps: Any, selection: str | None, metric: str | None, scale: Scale
    ) -> HierarchySettings:
        longest = None if max_eps is None else length("--max-eps", max_eps, metric, scale)
        least = 0.0 if min_eps in (None, 0, "0") else length("--min-eps", min_eps, metric, scale)
        if longest and least > longest:
            raise InputError("--min-eps is above --max-eps. Swap them, or leave one out.")
        return cls(longest, least, choice("selection", selection or "eom", SELECTIONS))


@dataclass(frozen=True)
class Settings:
    columns: tuple[str, ...]
    eps: float | str  # a number, AUTO or PER_SLAB; the largest of several; 0 with HDBSCAN
    several_eps: tuple[float, ...]  # if a list was given
    hierarchy: HierarchySettings | None  # with HDBSCAN
    min_pts: int
    metric: str
    metric_was_given: bool
    scale: tuple[float, ...] | str | None
    kernel: str
    slabs: int | None
    max_attempts: int | None
    weight: str | None
    group_by: tuple[str, ...]
    prefix: str
    spelling: Spelling
    time: str | None
    within: float | None  # in seconds, or in the unit of a column of numbers
    min_cluster_size: int
    where: str | None
    previous: Any  # a model, its path, or None
    device: str | None  # None for a GPU wherever Spark gives a task one
    progress: bool

    @classmethod
    def checked(
        cls,
        columns: Names,
        *,
        eps: float | str | Sequence[float | str] | None = None,
        min_pts: int | None = None,
        metric: str | None = None,
        scale: Scale = None,
        kernel: str = "exact",
        slabs: int | None = None,
        max_attempts: int | None = None,
        weight: str | None = None,
        group_by: Names | None = None,
        prefix: str = "",
        decimal: str | None = None,
        date_format: str | None = None,
        time: str | None = None,
        within: float | str | timedelta | None = None,
        min_cluster_size: int | None = None,
        where: str | None = None,
        previous: Any = None,
        algorithm: str = "dbscan",
        max_eps: float | str | None = None,
        min_eps: float | str | None = None,
        selection: str | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> Settings:
        columns = column_names("columns", columns)
        if not columns:
            raise InputError("No coordinate columns were given. Name at least one.")
        metric = None if metric is None else choice("metric", metric, METRICS)
        check_column_names(columns, metric)
        scale = divisors(scale, metric)
        hierarchy = None
        if choice("algorithm", algorithm, ALGORITHMS) == "hdbscan":
            foreign = {
                "eps": eps,
                "weight": weight,
                "time": time,
                "kernel": None if kernel == "exact" else kernel,
            }
            _check_given("HDBSCAN", {"min-cluster-size": min_cluster_size}, foreign)
            hierarchy = HierarchySettings.checked(max_eps, min_eps, selection, metric, scale)
            min_pts = min_cluster_size if min_pts is None else min_pts
        else:
            foreign = {"max-eps": max_eps, "min-eps": min_eps, "selection": selection}
            _check_given("DBSCAN", {"eps": eps, "min-pts": min_pts}, foreign)
        several_eps = list_of_eps(eps, metric, scale)
        is_one_eps = not (hierarchy or several_eps)
        settings = cls(
            columns=columns,
            eps=one_eps(eps, metric, scale) if is_one_eps else max(several_eps, default=0.0),
            several_eps=several_eps,
            hierarchy=hierarchy,
            min_pts=whole_number("MinPts", min_pts, MAX_MIN_PTS),
            metric=metric or "euclidean",
            metric_was_given=metric is not None,
            scale=scale,
            kernel=choice("kernel", kernel, KERNEL_NAMES),
            slabs=None if slabs is None else whole_number("The slab count", slabs, MAX_SLABS),
            max_attempts=None
            if max_attempts is None
            else whole_number("The number of attempts", max_attempts, 10**9),
            weight=None if weight is None else column_names("weight", [weight])[0],
            group_by=column_names("group columns", group_by or ()),
            prefix=prefix,
            spelling=Spelling.checked(decimal, date_format),
            time=None if time is None else column_names("time", [time])[0],
            within=None if within is None else duration(within),
            min_cluster_size=whole_number(
                "--min-cluster-size", 1 if min_cluster_size is None else min_cluster_size, 10**12
            ),
            where=checked_condition(where),
            previous=os.fspath(previous) if isinstance(previous, os.PathLike) else previous,
            device=checked_device(device),
            progress=progress,
        )
        settings._check_combination()
        return settings

    def as_keywords(self) -> dict[str, Any]:
        """The arguments of `checked` that give these settings again."""
        keywords = {field.name: getattr(self, field.name) for field in fields(self)}
        marks = {mark: name for name, mark in _DECIMAL_MARKS.items()}
        del keywords["metric_was_given"], keywords["spelling"], keywords["progress"]
        del keywords["several_eps"], keywords["hierarchy"]
        return keywords | {
            "metric": self.metric if self.metric_was_given else None,
            "decimal": marks.get(self.spelling.decimal_mark or ""),
            "date_format": self.spelling.date_format,
            "previous": self.previous and str(self.previous),
            "eps": self.several_eps or self.eps or None,
            "algorithm": "hdbscan" if self.hierarchy else "dbscan",
            **(asdict(self.hierarchy) if self.hierarchy else {}),
        }

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Two for each Eps, of which the first is the cluster."""
        names = "cluster", "probability" if self.hierarchy else "is_core"
        endings = [f"_{place + 1}" for place in range(len(self.several_eps))] or [""]
        return tuple(f"{self.prefix}{name}{ending}" for ending in endings for name in names)

    def check_has_model(self) -> None:
        if self.several_eps:
            raise InputError("A model, and ids that last, need one Eps. Choose one of the several.")

    @property
    def columns_with_time(self) -> tuple[str, ...]:
        return (*self.columns, self.time) if self.time else self.columns

    @property
    def other_columns(self) -> list[str]:
        return [*self.group_by, *([self.weight] if self.weight else [])]

    def _check_hierarchy(self, hierarchy: HierarchySettings) -> None:
        if self.min_cluster_size < 2:
            raise InputError("A cluster of HDBSCAN has at least 2 rows. Raise --min-cluster-size.")
        if self.min_pts > MAX_HDBSCAN_MIN_PTS:
            raise InputError(
                f"HDBSCAN takes a MinPts up to {MAX_HDBSCAN_MIN_PTS:,}, which by default is the "
                "least cluster size. Set --min-pts apart from that: 10 to 100 is usual."
            )
        if (self.slabs or 1) > 1 and not (hierarchy.max_eps or self.group_by):
            raise InputError("HDBSCAN can be cut into --slabs only with a --max-eps. Give one.")

    def _check_combination(self) -> None:
        if self.hierarchy:
            self._check_hierarchy(self.hierarchy)
        if self.device == "cuda" and (
            self.hierarchy or self.kernel != "exact" or self.metric in ("manhattan", "chebyshev")
        ):
            raise InputError(
                "A GPU serves only DBSCAN's exact kernel, and neither manhattan nor chebyshev. "
                "Leave --device out."
            )
        if self.previous:
            self.check_has_model()
        if self.several_eps and self.kernel != "exact":
            raise InputError("Several Eps take only the exact kernel. Leave --kernel out.")
        if (self.time is None) != (self.within is None):
            raise InputError(
                "--time names a column, and --within says how far apart in it neighbours may be. "
                "Give both."
            )
        if self.time and (self.kernel != "exact" or self.eps == PER_SLAB):
            raise InputError(
                f"--time takes only the exact kernel, and no Eps '{PER_SLAB}'. "
                f"Leave the kernel out, and give Eps as a number or '{AUTO}'."
            )
        if self.weight and self.kernel in ("fdbscan", "gfdbscan"):
            raise InputError(
                f"The {self.kernel} kernel ranks points by their number of neighbours and takes "
                "no weights. Use the exact, ring or representatives kernel."
            )
        if isinstance(self.eps, str) and self.weight:
            raise InputError(
                f"Eps '{self.eps}' counts rows and cannot take weights. Give Eps as a number."
            )
        if isinstance(self.eps, str) and self.min_pts > MAX_K:
            raise InputError(f"The k-distance curve takes MinPts up to {MAX_K:,}. Give an Eps.")


def check_scale_length(scale: tuple[float, ...], coordinates: Sequence[str]) -> None:
    if len(scale) != len(coordinates):
        raise InputError(
            f"The scale has {len(scale)} number(s) for {len(coordinates)} coordinate(s): "
            f"{listing(coordinates)}. "
            f"Give one for each, or '{STANDARD}'."
        )


def _check_given(algorithm: str, needed: dict[str, Any], foreign: dict[str, Any]) -> None:
    for name, value in foreign.items():
        if value is not None:
            raise InputError(
                f"{algorithm} takes no --{name}. Leave it out, or use the other --algorithm."
            )
    for name, value in needed.items():
        if value is None:
            raise InputError(f"{algorithm} has no default for --{name}. Give it.")
