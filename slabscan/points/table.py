"""An input table, with what its reader knows about it."""

from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import DataFrame

# What is wrong with a row, or null.
PARSE_ERROR = "parse_error"


@dataclass(frozen=True)
class Table:
    rows: DataFrame
    has_parse_errors: bool = False  # then the last column holds them, and is not the user's
    decimal_mark: str | None = None  # of numbers in text, if they may group their thousands
    number_columns: tuple[str, ...] = ()  # text that spells numbers
    parquet_files: tuple[Path, ...] = ()  # if the rows are just these files, on a mounted disk

    @property
    def columns(self) -> list[str]:
        return self.rows.columns[: -1 if self.has_parse_errors else None]
