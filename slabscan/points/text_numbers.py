"""Numbers in text: what counts as one, which mark its decimals have, and its value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, quoted
from .missing import PADDING, first_unread

_MINUS_SIGN = "\u2212"
_GROUPING_SPACES = " \u00a0\u202f\u2019"
_GROUPING = {".": f",{_GROUPING_SPACES}", ",": f".{_GROUPING_SPACES}"}


def _pattern(mark: str, grouping: str) -> str:
    """Python and Arrow both use it, so it keeps to the syntax that they share."""
    whole = "[0-9]+" + (f"|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+" if grouping else "")
    digits = f"(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"[-+{_MINUS_SIGN}]?(?:{digits})(?:[eE][-+]?[0-9]+)?"


# By decimal mark. None stands for plain numbers, with a point and no grouping.
_PATTERNS: dict[str | None, re.Pattern[str]] = {
    None: re.compile(_pattern(".", "")),
    ".": re.compile(_pattern(".", _GROUPING["."])),
    ",": re.compile(_pattern(",", _GROUPING[","])),
}


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """None where the numbers are plain."""
    numbers = set(texts)
    if all(_PATTERNS[None].fullmatch(text) or not is_number(text) for text in numbers):
        return None
    with_point, with_comma = (set(filter(_PATTERNS[mark].fullmatch, numbers)) for mark in ".,")
    only_point, only_comma = with_point - with_comma, with_comma - with_point
    if only_point and only_comma:
        raise InputError(
            f"The input mixes decimal marks, as in {quoted(min(only_comma))} and "
            f"{quoted(min(only_point))}. Save it with one kind."
        )
    doubtful = [number for number in with_comma if "," in number]
    if doubtful and not (only_point or only_comma):
        raise InputError(
            f"In {quoted(min(doubtful))} the comma may mark decimals or thousands. "
            "Say which with --decimal comma or --decimal point."
        )
    return "," if only_comma else "."


@dataclass(frozen=True)
class NumberText:
    """Decodes a column of text as numbers."""

    name: str
    mark: str | None = None

    def decode(self, texts: pa.Array) -> list[pa.Array]:
        numbers = self.parse(texts)
        if (unread := first_unread(texts, numbers)) is not None:
            raise InputError(
                f"Column '{self.name}' holds {quoted(unread)}, which is no finite number. "
                + self._remedy(unread)
            )
        return [numbers]

    def parse(self, texts: pa.Array) -> pa.Array:
        """Null wherever the text is no number."""
        numbers = None if self.mark == "," else _cast_if_all_plain(texts)
        return self._match_and_cast(texts) if numbers is None else numbers

    def _match_and_cast(self, texts: pa.Array) -> pa.Array:
        texts = pc.utf8_trim(texts, PADDING)
        is_match = pc.match_substring_regex(texts, f"^{_PATTERNS[self.mark].pattern}$")
        texts = pc.if_else(is_match, texts, None)
        if self.mark:
            texts = pc.replace_substring_regex(texts, f"[{_GROUPING[self.mark]}]", "")
            texts = pc.replace_substring(texts, ",", ".")
        return pc.replace_substring(texts, _MINUS_SIGN, "-").cast(pa.float64())

    def _remedy(self, unread: str) -> str:
        for mark, name in ((",", "comma"), (".", "point")):
            if _PATTERNS[mark].fullmatch(unread):
                return f"If all its numbers have a decimal {name}, add --decimal {name}."
        return "Correct it, or leave it empty."


def _cast_if_all_plain(texts: pa.Array) -> pa.Array | None:
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers if pc.all(pc.is_finite(numbers)).as_py() else None
