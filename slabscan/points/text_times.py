"""Dates and times in text, as seconds since 1970. A time without a zone is taken as UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arguments import DATE_ORDERS
from ..errors import InputError, quoted
from .missing import PADDING, first_unread
from .numbers import times_as_seconds

# Python, Arrow and Spark all use these, so they keep to the syntax that the three share.
NUMERIC_DATE = "[0-9]{1,4}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{1,4}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?", "(?:[0-9]{4}|[0-9]{2})"
_DATE = "|".join(
    [
        NUMERIC_DATE,
        f"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        f"{_MONTH}[-/ ]+{_DAY}[-/, ]+{_YEAR}",
        f"[0-9]{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}",
        f"{_MONTH}[- ][0-9]{{4}}",
        "[0-9]{4}-[0-9]{2}",
    ]
)
_CLOCK = (
    "(?P<hour>[0-9]{1,2})(?:[:.](?P<minute>[0-9]{1,2})(?:[:.](?P<second>[0-9]{1,2})"
    r"(?:[.,](?P<fraction>[0-9]{1,6})[0-9]*)?)?)? *(?:(?P<half>[ap])\.?m\b\.?)?"
    " *(?P<zone>[a-z+-][a-z0-9_/:+-]*)?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +"
_TIME = re.compile(f"(?i)^(?:{_WEEKDAY})?(?P<date>{_DATE})(?:(?:T|,? +(?:at )?){_CLOCK})?$")
_OFFSET = re.compile(r"(?i)(?:Z|UTC?|GMT)?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?")

_NUMERIC_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %m")
_SHORT_YEAR_FORMATS = ("%d %b %y", "%b %d %y")
_EPOCH, _SECOND = datetime(1970, 1, 1), timedelta(seconds=1)


def is_time(text: str) -> bool:
    return bool(_TIME.match(text))


def are_times(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(pc.utf8_trim(texts, PADDING), _TIME.pattern)


def needs_order(text: str) -> bool:
    """Whether the date is all numbers, and does not begin with its year."""
    match = _TIME.match(text)
    return bool(match and re.fullmatch(NUMERIC_DATE, match["date"]) and not text[:4].isdigit())


def date_order(name: str, dates: Iterable[str]) -> str:
    """The one order of day, month and year in which all of a column's dates exist."""
    dates = sorted(filter(needs_order, dates))
    readings = {order: [_midnight(date, order) for date in dates] for order in DATE_ORDERS}
    fewest_impossible = min(reading.count(None) for reading in readings.values())
    best = [order for order in readings if readings[order].count(None) == fewest_impossible]
    # An impossible date is refused when it is decoded, and then by its own text.
    if not fewest_impossible:
        for date, *midnights in zip(dates, *(readings[order] for order in best), strict=True):
            if len(set(midnights)) > 1:
                raise InputError(_ambiguous(name, date, best))
    return best[0]


@dataclass(frozen=True)
class TimeText:
    """Decodes a column of text as times."""

    name: str
    format: str | None = None  # one of DATE_ORDERS, or a pattern for strptime

    def decode(self, texts: pa.Array) -> list[pa.Array]:
        seconds = self.parse(texts)
        unread = first_unread(texts, seconds)
        if unread is None:
            return [seconds]
        if needs_order(unread) and not self.format:
            raise InputError(_ambiguous(self.name, unread, DATE_ORDERS[:2]))
        as_others = f" in the format {self.format}" if self.format else ""
        raise InputError(
            f"Column '{self.name}' holds {quoted(unread)}, which is no date or time{as_others}. "
            "Correct it, leave it empty, or give a pattern such as --date-format '%Y%m%d'."
        )

    def parse(self, texts: pa.Array) -> pa.Array:
        """Null wherever the text is no time."""
        texts = pc.utf8_trim(texts, PADDING)
        if self.format and self.format not in DATE_ORDERS:
            import pandas as pd

            times = pd.to_datetime(texts.to_pandas(), format=self.format, errors="coerce", utc=True)
            return times_as_seconds(pc.floor_temporal(pa.array(times), unit="microsecond"))
        seconds = _cast_if_all_iso(texts)
        return self._match_and_add_up(texts) if seconds is None else seconds

    def _match_and_add_up(self, texts: pa.Array) -> pa.Array:
        matches = pc.extract_regex(texts, _TIME.pattern)
        parts = {
            field.name: values.fill_null("")
            for field, values in zip(matches.type, matches.flatten(), strict=True)
        }
        dates = parts["date"].dictionary_encode()
        midnights = [_midnight(date, self.format) for date in dates.dictionary.to_pylist()]
        local = np.array(midnights, float)[dates.indices.to_numpy()] + _time_of_day(parts)
        seconds = _in_utc(local, parts["zone"])
        microseconds = np.nan_to_num(seconds).astype(np.int64) * 10**6
        microseconds += _whole_numbers(pc.utf8_rpad(parts["fraction"], 6, "0"))
        return times_as_seconds(pa.array(microseconds, pa.timestamp("us"), mask=np.isnan(seconds)))


def _cast_if_all_iso(texts: pa.Array) -> pa.Array | None:
    for zone in (None, "UTC"):
        # Arrow is slow to fail on every value, so one goes ahead.
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp("us", zone))
            return times_as_seconds(texts.cast(pa.timestamp("us", zone)))
    return None


def _midnight(date: str, order: str | None) -> int | None:
    words = re.findall(r"\d+|[a-zA-Z]{3}", re.sub(r"(?<=[a-zA-Z]{3})[a-zA-Z]+", "", date))
    if needs_order(date):
        formats = _NUMERIC_FORMATS.get(order or "", ())
    else:
        formats = (
            *_UNAMBIGUOUS_FORMATS,
            *(("%y %b %d",) if order == "ymd" else _SHORT_YEAR_FORMATS),
        )
    for each in formats:
        with suppress(ValueError):
            return (datetime.strptime(" ".join(words), each) - _EPOCH) // _SECOND
    return None


def _time_of_day(parts: dict[str, pa.Array]) -> NDArray[np.float64]:
    """In whole seconds, and NaN where there is no such time."""
    hour, minute, second = (_whole_numbers(parts[name]) for name in ("hour", "minute", "second"))
    half = pc.ascii_lower(parts["half"])
    has_half, is_afternoon = np.asarray(pc.not_equal(half, "")), np.asarray(pc.equal(half, "p"))
    exists = (hour < np.where(has_half, 13, 24)) & (minute < 60) & (second < 60)
    hour = np.where(has_half, hour % 12 + 12 * is_afternoon, hour)
    return np.where(exists, (hour * 60 + minute) * 60 + second, np.nan)


def _in_utc(local: NDArray[np.float64], zones: pa.Array) -> NDArray[np.float64]:
    """NaN where the zone is unknown."""
    seconds = np.full(len(local), np.nan)
    for zone in zones.unique().to_pylist():
        theirs = np.asarray(pc.equal(zones, zone)) & ~np.isnan(local)
        if offset := _OFFSET.fullmatch(zone):
            sign, hours, minutes = offset.groups("0")
            ahead = (int(hours) * 60 + int(minutes)) * (-60 if sign == "-" else 60)
            seconds[theirs] = local[theirs] - ahead
            continue
        times = pa.array(local[theirs].astype(np.int64), pa.timestamp("s"))
        with suppress(pa.ArrowInvalid):
            zoned = pc.assume_timezone(times, zone, ambiguous="earliest", nonexistent="latest")
            seconds[theirs] = zoned.cast(pa.int64())
    return seconds


def _whole_numbers(digits: pa.Array) -> NDArray[np.int64]:
    """No digits count as zero."""
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()


def _ambiguous(name: str, date: str, orders: Iterable[str]) -> str:
    flags = " or ".join(f"--date-format {order}" for order in orders)
    return (
        f"Column '{name}' holds dates such as {quoted(date)}, which do not show the order of day, "
        f"month and year. Say it with {flags}."
    )
