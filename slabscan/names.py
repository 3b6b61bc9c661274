"""Finds the columns that users name."""

from collections.abc import Sequence

from .errors import InputError

_LISTED = 40


def matching_columns(name: str, columns: Sequence[str]) -> list[int]:
    """Exact matches, or else those that differ only in letter case and white space around."""
    exact = [index for index, column in enumerate(columns) if column == name]
    wanted = name.strip().casefold()
    return exact or [i for i, column in enumerate(columns) if column.strip().casefold() == wanted]


def find_column(name: str, columns: Sequence[str]) -> int:
    """By name or, failing that, by position from 1."""
    matches = matching_columns(name, columns)
    if len(matches) > 1:
        raise InputError(
            f"The input has {len(matches)} columns called '{name}'. Rename all but one."
        )
    if not matches and name.isdecimal() and 0 < int(name) <= len(columns):
        return int(name) - 1
    if not matches:
        raise InputError(f"The input has no column '{name}'. Its columns are: {listing(columns)}.")
    return matches[0]


def listing(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - _LISTED} more" if len(columns) > _LISTED else ""
    return ", ".join(columns[:_LISTED]) + more


def check_free(new_names: Sequence[str], columns: Sequence[str]) -> None:
    for name in new_names:
        if matching_columns(name, columns):
            raise InputError(
                f"The input already has a column '{name}'. Rename ours with --prefix, "
                "such as --prefix dbscan_."
            )
