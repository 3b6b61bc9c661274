"""The arguments of a clustering, checked once for every interface, before Spark is needed."""

import numbers
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta, timezone
from typing import Any

from .errors import InputError
from .geography import check_column_names
from .names import listing

METRICS = ("euclidean", "haversine", "manhattan", "chebyshev", "cosine")
KERNEL_NAMES = ("exact", "ring", "representatives", "fdbscan", "gfdbscan")
DEVICES = ("cpu", "cuda")
ALGORITHMS, SELECTIONS = ("dbscan", "hdbscan"), ("eom", "leaf")
AUTO, PER_SLAB, STANDARD = "auto", "per-slab", "standard"

# Within these, squared distances neither overflow nor vanish.
LARGEST_NUMBER, SMALLEST_NUMBER = 1e100, 1e-100
MAX_SLABS = 4096
MAX_MIN_PTS = 10**9
MAX_K = 100_000
# The time for the core distances grows with its square.
MAX_HDBSCAN_MIN_PTS = 2_000
MAX_EPS_VALUES = 16

DATE_ORDERS = ("dmy", "mdy", "ymd")
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_METRES = {"m": 1.0, "km": 1000.0}
_LENGTH = re.compile(r"(.*[\d.])\s*(m|km)")
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(
    r"(.*[\d.])\s*(s(?:ec(?:ond)?s?)?|min(?:ute)?s?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
)

Names = str | Sequence[str]
Scale = str | Sequence[float] | None


@dataclass(frozen=True)
class Spelling:
    """How text spells its numbers and dates, as far as the user has said."""

    decimal_mark: str | None = None
    date_format: str | None = None  # one of DATE_ORDERS, or a pattern for strptime

    @classmethod
    def checked(cls, decimal: str | None, date_format: str | None) -> "Spelling":
        mark = decimal and _DECIMAL_MARKS[_choice("decimal mark", decimal, tuple(_DECIMAL_MARKS))]
        return cls(mark, date_format and _date_format(str(date_format)))


@dataclass(frozen=True)
class HierarchySettings:
    """Those that only HDBSCAN has."""

    max_eps: float | None
    min_eps: float
    selection: str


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
    ) -> "Settings":
        columns = column_names("columns", columns)
        if not columns:
            raise InputError("No coordinate columns were given. Name at least one.")
        metric = None if metric is None else _choice("metric", metric, METRICS)
        check_column_names(columns, metric)
        scale = _scale(scale, metric)
        is_hdbscan = _choice("algorithm", algorithm, ALGORITHMS) == "hdbscan"
        of_hdbscan = {"max-eps": max_eps, "min-eps": min_eps, "selection": selection}
        of_dbscan = {
            "eps": eps,
            "weight": weight,
            "time": time,
            "kernel": None if kernel == "exact" else kernel,
        }
        if is_hdbscan:
            _check_given("HDBSCAN", {"min-cluster-size": min_cluster_size}, of_dbscan)
            min_pts = min_cluster_size if min_pts is None else min_pts
        else:
            _check_given("DBSCAN", {"eps": eps, "min-pts": min_pts}, of_hdbscan)
        several_eps = _several_eps(eps, metric, scale)
        settings = cls(
            columns=columns,
            eps=0.0
            if is_hdbscan
            else max(several_eps)
            if several_eps
            else _eps(eps, metric, scale),
            several_eps=several_eps,
            hierarchy=HierarchySettings(
                max_eps=None if max_eps is None else _length("--max-eps", max_eps, metric, scale),
                min_eps=_length("--min-eps", min_eps, metric, scale)
                if min_eps not in (None, 0, "0")
                else 0.0,
                selection=_choice("selection", selection or "eom", SELECTIONS),
            )
            if is_hdbscan
            else None,
            min_pts=_whole_number("MinPts", min_pts, MAX_MIN_PTS),
            metric=metric or "euclidean",
            metric_was_given=metric is not None,
            scale=scale,
            kernel=_choice("kernel", kernel, KERNEL_NAMES),
            slabs=None if slabs is None else _whole_number("The slab count", slabs, MAX_SLABS),
            max_attempts=None
            if max_attempts is None
            else _whole_number("The number of attempts", max_attempts, 10**9),
            weight=None if weight is None else column_names("weight", [weight])[0],
            group_by=column_names("group columns", group_by or ()),
            prefix=prefix,
            spelling=Spelling.checked(decimal, date_format),
            time=None if time is None else column_names("time", [time])[0],
            within=None if within is None else _duration(within),
            min_cluster_size=_whole_number(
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
        if hierarchy.max_eps and hierarchy.min_eps > hierarchy.max_eps:
            raise InputError("--min-eps is above --max-eps. Swap them, or leave one out.")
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


def positive_number(what: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = 0
    if isinstance(value, bool) or not SMALLEST_NUMBER <= number <= LARGEST_NUMBER:
        raise InputError(
            f"{what} must be a positive number ({SMALLEST_NUMBER:g} to {LARGEST_NUMBER:g}), "
            f"not {value!r}."
        )
    return number


def _check_given(algorithm: str, needed: dict[str, Any], foreign: dict[str, Any]) -> None:
    for name, value in foreign.items():
        if value is not None:
            raise InputError(
                f"{algorithm} takes no --{name}. Leave it out, or use the other --algorithm."
            )
    for name, value in needed.items():
        if value is None:
            raise InputError(f"{algorithm} has no default for --{name}. Give it.")


def _eps(eps: Any, metric: str | None, scale: Scale) -> float | str:
    if isinstance(eps, str) and eps.strip().lower() in (AUTO, PER_SLAB):
        return eps.strip().lower()
    return _length(f"Eps, unless '{AUTO}' or '{PER_SLAB}',", eps, metric, scale)


def _several_eps(eps: Any, metric: str | None, scale: Scale) -> tuple[float, ...]:
    if isinstance(eps, str):
        eps = eps.split(",") if "," in eps else None
    if not isinstance(eps, Iterable) or getattr(eps, "ndim", 1) == 0:
        return ()
    values = tuple(_length("Each of several Eps", each, metric, scale) for each in eps)
    if not 0 < len(values) <= MAX_EPS_VALUES or len(set(values)) < len(values):
        raise InputError(f"Give from 1 to {MAX_EPS_VALUES} values of Eps, and each only once.")
    return values


def _length(what: str, value: Any, metric: str | None, scale: Scale) -> float:
    length = _LENGTH.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    if not length:
        return positive_number(what, value)
    if metric != "haversine":
        raise InputError(
            f"{value} has a unit, which only haversine knows. For latitude and longitude add "
            "--metric haversine; for other columns give a plain number in their own unit."
        )
    metres = positive_number(what, length[1]) * _METRES[length[2]]
    return metres / scale[0] if isinstance(scale, tuple) else metres


def _duration(within: float | str | timedelta) -> float:
    what = "--within, unless a time such as 30s, 10min, 2h or 7d,"
    if isinstance(within, timedelta):
        return positive_number(what, within.total_seconds())
    if isinstance(within, str) and (match := _DURATION.fullmatch(within.strip().lower())):
        unit = next(seconds for name, seconds in _SECONDS.items() if match[2].startswith(name))
        # Rounded, so that 1.1h is 3,960 seconds and not a trace more.
        return float(f"{positive_number(what, match[1]) * unit:.15g}")
    return positive_number(what, within)


def checked_device(device: str | None) -> str | None:
    return None if device is None else _choice("device", device, DEVICES)


def checked_condition(where: str | None) -> str | None:
    if where is not None and not (isinstance(where, str) and where.strip()):
        raise InputError(f"--where takes a condition in SQL, such as 'speed < 2', not {where!r}.")
    return where


def _scale(scale: Scale, metric: str | None) -> tuple[float, ...] | str | None:
    if scale is None:
        return None
    if isinstance(scale, str) and scale.lower() == STANDARD:
        if metric == "haversine":
            raise InputError(
                f"Scale '{STANDARD}' would bend the Earth. With haversine give a number per "
                "column, in metres for latitude and longitude, such as 100,100,3600."
            )
        return STANDARD
    parts: Any = scale.split(",") if isinstance(scale, str) else scale
    parts = parts if isinstance(parts, Iterable) else [parts]
    divisors = tuple(positive_number(f"Each scale, unless '{STANDARD}',", part) for part in parts)
    if metric == "haversine" and len(set(divisors[:2])) > 1:
        raise InputError(
            "Latitude and longitude share one scale, in metres. Give the same number twice."
        )
    return divisors


def _date_format(text: str) -> str:
    if text.lower() in DATE_ORDERS:
        return text.lower()
    with suppress(ValueError, re.error):
        # Without a year, a pattern such as dd/MM/yyyy would pass as literal text.
        if (
            datetime.strptime(datetime(2020, 1, 1, tzinfo=timezone.utc).strftime(text), text).year
            == 2020
        ):
            return text
    raise InputError(
        f"There is no date format {text!r}. Give {', '.join(DATE_ORDERS)}, or a strptime pattern "
        "with a year, such as %Y%m%d."
    )


def column_names(what: str, names: Names) -> tuple[str, ...]:
    listed = tuple(names) if hasattr(names, "__len__") and not isinstance(names, str) else (names,)
    if not all(isinstance(name, str) and name for name in listed):
        raise InputError(f"The {what} must be given by name, not as {names!r}.")
    if len(set(listed)) < len(listed):
        raise InputError(f"The {what} name the same column twice. Name each once.")
    return tuple(map(str, listed))


def _choice(what: str, value: str, choices: tuple[str, ...]) -> str:
    if str(value).lower() not in choices:
        raise InputError(f"There is no {what} {value!r}. Choose one of: {', '.join(choices)}.")
    return value.lower()


def _whole_number(what: str, value: Any, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not 0 < int(value) <= most
    ):
        raise InputError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
