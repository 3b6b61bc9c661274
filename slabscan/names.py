"""Finds the columns that users name: by name, position, range or pattern, or a part of one."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from .errors import InputError

_LISTED = 40
_STEP = re.compile(r"\.([^.\[\]]+)|\[ *(\d{1,9}) *\]")
_RANGES = (re.compile(r"(\d+) *- *(\d+)"), re.compile(r"(.+?)(?:\.\.|:)(.+)"))


class Reference(NamedTuple):
    """A column, or a part of it: `location.lat` has the step "lat", and `coordinates[1]` has 1."""

    place: int
    steps: tuple[str | int, ...] = ()

    def name(self, columns: Sequence[str]) -> str:
        steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in self.steps)
        return columns[self.place] + "".join(steps)


def matching_columns(name: str, columns: Sequence[str]) -> list[int]:
    """Exact matches, or else those that differ only in letter case and white space around."""
    exact = [index for index, column in enumerate(columns) if column == name]
    wanted = name.strip().casefold()
    return exact or [i for i, column in enumerate(columns) if column.strip().casefold() == wanted]


def find_column(name: str, columns: Sequence[str]) -> int:
    """By name or, failing that, by position from 1."""
    place = _column(name, columns)
    if place is None:
        raise no_such_column(name, columns)
    return place


def references(name: str, columns: Sequence[str]) -> list[Reference]:
    """All that a name stands for, which may be nothing. A column of just that name comes first."""
    if (place := _column(name, columns)) is not None:
        return [Reference(place)]
    return _part(name, columns) or [
        Reference(place) for place in _range(name, columns) or _pattern(name, columns)
    ]


def spelt_out(names: Sequence[str], columns: Sequence[str]) -> tuple[str, ...]:
    """With each range and pattern replaced, so that they suit columns in another order too."""
    spelt: list[str] = []
    for name in names:
        found = references(name, columns)
        spelt += [each.name(columns) for each in found] if len(found) > 1 else [name]
    return tuple(spelt)


def no_such_column(name: str, columns: Sequence[str], owner: str = "The input") -> InputError:
    return InputError(f"{owner} has no column '{name}'. Its columns are: {listing(columns)}.")


def listing(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - _LISTED} more" if len(columns) > _LISTED else ""
    return ", ".join(columns[:_LISTED]) + more


def numbered_names(count: int) -> tuple[str, ...]:
    """For columns that have no names."""
    return tuple(f"column{place + 1}" for place in range(count))


def unique_names(names: Sequence[str], keeping: Sequence[int] = ()) -> list[str]:
    """Spark and Parquet refuse names that differ only in case, so repeats are numbered.

    The columns at the places `keeping` are the first to keep their names.
    """
    taken = {name.casefold() for name in names}
    seen, unique = set(), list(names)
    for place in dict.fromkeys([*keeping, *range(len(names))]):
        repeat = 1
        while unique[place].casefold() in seen or (
            repeat > 1 and unique[place].casefold() in taken
        ):
            repeat += 1
            unique[place] = f"{names[place]}_{repeat}"
        seen.add(unique[place].casefold())
    return unique


def check_free(new_names: Sequence[str], columns: Sequence[str], remedy: str | None = None) -> None:
    for name in new_names:
        if matching_columns(name, columns):
            remedy = remedy or "Rename ours with a prefix, such as --prefix dbscan_."
            raise InputError(f"The input already has a column '{name}'. {remedy}")


def _column(name: str, columns: Sequence[str]) -> int | None:
    matches = matching_columns(name, columns)
    if len(matches) > 1:
        raise InputError(
            f"The input has {len(matches)} columns called '{name}'. Rename all but one."
        )
    if not matches and name.strip().isdecimal() and 0 < int(name) <= len(columns):
        return int(name) - 1
    return matches[0] if matches else None


def _part(name: str, columns: Sequence[str]) -> list[Reference]:
    """A column's own name may hold dots and brackets, so the longest one that fits is taken."""
    for step in reversed(list(_STEP.finditer(name))):
        column, rest = name[: step.start()], name[step.start() :]
        if not _STEP.sub("", rest) and (place := _column(column, columns)) is not None:
            steps = (field or int(index) for field, index in _STEP.findall(rest))
            return [Reference(place, tuple(steps))]
    return []


def _range(name: str, columns: Sequence[str]) -> list[int]:
    for ends in filter(None, (pattern.fullmatch(name) for pattern in _RANGES)):
        first, last = (_column(end, columns) for end in ends.groups())
        if first is not None and last is not None:
            step = 1 if first <= last else -1
            return list(range(first, last + step, step))
    return []


def _pattern(name: str, columns: Sequence[str]) -> list[int]:
    if "*" not in name and "?" not in name:
        return []
    pattern = name.casefold().replace("[", "[[]")
    return [place for place, each in enumerate(columns) if fnmatchcase(each.casefold(), pattern)]
