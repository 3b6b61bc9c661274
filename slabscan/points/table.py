"""An input table, with what its reader knows about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class SkippedLines:
    """The lines of text files or worksheets that are no rows."""

    lines: int = 0  # titles, comments, blank lines and the like
    headers: int = 0  # one for each file that has one; not among `lines`
    first: str = ""  # of the `lines` that are not blank

    @classmethod
    def sum(cls, parts: Iterable[SkippedLines]) -> SkippedLines:
        parts = list(parts)
        first = next((each.first for each in parts if each.first), "")
        return cls(sum(each.lines for each in parts), sum(each.headers for each in parts), first)


@dataclass(frozen=True)
class Table:
    rows: DataFrame
    parquet_files: tuple[Path, ...] = ()  # if the rows are just these files, on a mounted disk
    geo: dict[str, Any] | None = None  # GeoParquet's metadata
    is_text: bool = False  # whether its strings come from text files, and so may be numbers
    decimal_mark: str | None = None  # of numbers in text, if the reader has found it
    skipped: SkippedLines = SkippedLines()
    notes: tuple[str, ...] = ()  # for the summary

    @cached_property
    def columns(self) -> list[str]:
        return self.rows.columns

    @cached_property
    def plain_rows(self) -> DataFrame:
        """The columns as c0, c1, ..., so that SQL need not cope with the user's names."""
        return self.rows.toDF(*map(plain_name, range(len(self.columns))))


def plain_name(place: int) -> str:
    return f"c{place}"
