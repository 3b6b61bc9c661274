"""The arguments of a clustering, checked once for every interface, before Spark is needed."""

import numbers
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime, timedelta, timezone
from typing import Any

from .errors import InputError
from .geography import check_column_names
from .names import listing

METRICS = ("euclidean", "haversine", "manhattan", "chebyshev", "cosine")
KERNEL_NAMES = ("exact", "ring", "representatives", "fdbscan", "gfdbscan")
AUTO, PER_SLAB, STANDARD = "auto", "per-slab", "standard"

# Within these, squared distances neither overflow nor vanish.
LARGEST_NUMBER, SMALLEST_NUMBER = 1e100, 1e-100
MAX_SLABS = 4096
MAX_MIN_PTS = 10**9
MAX_K = 100_000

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
class Settings:
    columns: tuple[str, ...]
    eps: float | str  # a number, AUTO or PER_SLAB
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
    progress: bool

    @classmethod
    def checked(
        cls,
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
        decimal: str | None = None,
        date_format: str | None = None,
        time: str | None = None,
        within: float | str | timedelta | None = None,
        min_cluster_size: int = 1,
        where: str | None = None,
        previous: Any = None,
        progress: bool = True,
    ) -> "Settings":
        columns = column_names("columns", columns)
        if not columns:
            raise InputError("No coordinate columns were given. Name at least one.")
        metric = None if metric is None else _choice("metric", metric, METRICS)
        check_column_names(columns, metric)
        scale = _scale(scale, metric)
        settings = cls(
            columns=columns,
            eps=_eps(eps, metric, scale),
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
            min_cluster_size=_whole_number("The least cluster size", min_cluster_size, 10**12),
            where=checked_condition(where),
            previous=os.fspath(previous) if isinstance(previous, os.PathLike) else previous,
            progress=progress,
        )
        settings._check_combination()
        return settings

    def as_keywords(self) -> dict[str, Any]:
        """The arguments of `checked` that give these settings again."""
        keywords = {field.name: getattr(self, field.name) for field in fields(self)}
        marks = {mark: name for name, mark in _DECIMAL_MARKS.items()}
        del keywords["metric_was_given"], keywords["spelling"], keywords["progress"]
        return keywords | {
            "metric": self.metric if self.metric_was_given else None,
            "decimal": marks.get(self.spelling.decimal_mark or ""),
            "date_format": self.spelling.date_format,
            "previous": self.previous and str(self.previous),
        }

    @property
    def label_columns(self) -> tuple[str, str]:
        return f"{self.prefix}cluster", f"{self.prefix}is_core"

    @property
    def columns_with_time(self) -> tuple[str, ...]:
        return (*self.columns, self.time) if self.time else self.columns

    @property
    def other_columns(self) -> list[str]:
        return [*self.group_by, *([self.weight] if self.weight else [])]

    def _check_combination(self) -> None:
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


def _eps(
    eps: float | str, metric: str | None, scale: tuple[float, ...] | str | None
) -> float | str:
    if not isinstance(eps, str):
        return positive_number("Eps", eps)
    text = eps.strip().lower()
    if text in (AUTO, PER_SLAB):
        return text
    length = _LENGTH.fullmatch(text)
    if not length:
        return positive_number(f"Eps, unless '{AUTO}', '{PER_SLAB}' or a length in m or km,", eps)
    if metric != "haversine":
        raise InputError(
            f"Eps {eps} has a unit, which only haversine knows. For latitude and longitude add "
            "--metric haversine; for other columns give a plain number in their own unit."
        )
    metres = positive_number("Eps", length[1]) * _METRES[length[2]]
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
