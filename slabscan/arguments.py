"""Checks and converts single arguments, whether they come as text or as Python's values."""

import numbers
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from .errors import InputError

DEVICES = ("cpu", "cuda")
DATE_ORDERS = ("dmy", "mdy", "ymd")
AUTO, PER_SLAB, STANDARD = "auto", "per-slab", "standard"
# Within these, squared distances neither overflow nor vanish.
LARGEST_NUMBER, SMALLEST_NUMBER = 1e100, 1e-100
MAX_EPS_VALUES = 16

_METRES = {"m": 1.0, "km": 1000.0}
_LENGTH = re.compile(r"(.*[\d.])\s*(m|km)")
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(
    r"(.*[\d.])\s*(s(?:ec(?:ond)?s?)?|min(?:ute)?s?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
)

Names = str | Sequence[str]
Scale = str | Sequence[float] | None


def positive_number(what: str, value: Any) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = 0
    if isinstance(value, bool) or not SMALLEST_NUMBER <= number <= LARGEST_NUMBER:
        raise InputError(
            f"{what} must be a positive number ({SMALLEST_NUMBER:g} to {LARGEST_NUMBER:g}), "
            f"not {value!r}."
        )
    return number


def one_eps(eps: Any, metric: str | None, scale: Scale) -> float | str:
    if isinstance(eps, str) and eps.strip().lower() in (AUTO, PER_SLAB):
        return eps.strip().lower()
    return length(f"Eps, unless '{AUTO}' or '{PER_SLAB}',", eps, metric, scale)


def list_of_eps(eps: Any, metric: str | None, scale: Scale) -> tuple[float, ...]:
    if isinstance(eps, str):
        eps = eps.split(",") if "," in eps else None
    if not isinstance(eps, Iterable) or getattr(eps, "ndim", 1) == 0:
        return ()
    values = tuple(length("Each of several Eps", each, metric, scale) for each in eps)
    if not 0 < len(values) <= MAX_EPS_VALUES or len(set(values)) < len(values):
        raise InputError(f"Give from 1 to {MAX_EPS_VALUES} values of Eps, and each only once.")
    return values


def length(what: str, value: Any, metric: str | None, scale: Scale) -> float:
    match = _LENGTH.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    if not match:
        return positive_number(what, value)
    if metric != "haversine":
        raise InputError(
            f"{value} has a unit, which only haversine knows. For latitude and longitude add "
            "--metric haversine; for other columns give a plain number in their own unit."
        )
    metres = positive_number(what, match[1]) * _METRES[match[2]]
    return metres / scale[0] if isinstance(scale, tuple) else metres


def duration(within: float | str | timedelta) -> float:
    what = "--within, unless a time such as 30s, 10min, 2h or 7d,"
    if isinstance(within, timedelta):
        return positive_number(what, within.total_seconds())
    if isinstance(within, str) and (match := _DURATION.fullmatch(within.strip().lower())):
        unit = next(seconds for name, seconds in _SECONDS.items() if match[2].startswith(name))
        # Rounded, so that 1.1h is 3,960 seconds and not a trace more.
        return float(f"{positive_number(what, match[1]) * unit:.15g}")
    return positive_number(what, within)


def checked_device(device: str | None) -> str | None:
    return None if device is None else choice("device", device, DEVICES)


def checked_condition(where: str | None) -> str | None:
    if where is not None and not (isinstance(where, str) and where.strip()):
        raise InputError(f"--where takes a condition in SQL, such as 'speed < 2', not {where!r}.")
    return where


def divisors(scale: Scale, metric: str | None) -> tuple[float, ...] | str | None:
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
    values = tuple(positive_number(f"Each scale, unless '{STANDARD}',", part) for part in parts)
    if metric == "haversine" and len(set(values[:2])) > 1:
        raise InputError(
            "Latitude and longitude share one scale, in metres. Give the same number twice."
        )
    return values


def checked_date_format(text: str) -> str:
    if text.lower() in DATE_ORDERS:
        return text.lower()
    with suppress(ValueError, re.error):
        # Without a year, a pattern such as dd/MM/yyyy would pass as literal text.
        if datetime.strptime(datetime(2020, 1, 1, tzinfo=UTC).strftime(text), text).year == 2020:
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


def choice(what: str, value: str, choices: tuple[str, ...]) -> str:
    if str(value).lower() not in choices:
        raise InputError(f"There is no {what} {value!r}. Choose one of: {', '.join(choices)}.")
    return value.lower()


def whole_number(what: str, value: Any, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not 0 < int(value) <= most
    ):
        raise InputError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
