"""An input table, with what its reader knows about it."""

from dataclasses import dataclass

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Table:
    rows: DataFrame
    # Every scan yields the same rows at the same places, so a row's place can be its key.
    has_stable_order: bool = False
    # The decimal mark of numbers in text, where they may also group their thousands.
    decimal_mark: str | None = None
    # The last column is not the user's: it says what is wrong with the row, or is null.
    has_complaints: bool = False

    @property
    def columns(self) -> list[str]:
        return self.rows.columns[:-1] if self.has_complaints else self.rows.columns
