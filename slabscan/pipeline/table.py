"""An input table, with what its reader knows about it."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame

from .pieces import Piece

# A long that names a row, the same on every scan, and counts up through runs of rows.
POSITION = "position"
# What is wrong with a row, or null.
COMPLAINT = "complaint"


@dataclass(frozen=True)
class Table:
    rows: DataFrame
    notes: tuple[str, ...] = ()  # what the last columns are; those are not the user's
    decimal_mark: str | None = None  # of numbers in text, if they may group their thousands
    number_columns: tuple[str, ...] = ()  # text that spells numbers
    pieces: tuple[Piece, ...] = ()  # the same rows, for Arrow to read
    position_column: str | None = None  # where the pieces store a position that is not their own

    @property
    def columns(self) -> list[str]:
        return self.rows.columns[: len(self.rows.columns) - len(self.notes)]

    def noting(self, note: str, column: Column) -> "Table":
        rows = self.rows.select("*", column.alias(f"slabscan {note}"))
        return replace(self, rows=rows, notes=(*self.notes, note))
