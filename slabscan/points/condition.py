"""Keeps the rows that meet a condition in SQL."""

from dataclasses import replace

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..engine.failures import explained_failures
from ..errors import InputError, quoted, root_cause
from .missing import MISSING_WORDS
from .table import Table, plain_name

# By type, the text that it stands for. A leading zero, as in a postcode, makes text of a number.
_NUMBERS = {
    "bigint": r"^[-+]?(0|[1-9][0-9]{0,17})$",
    "double": r"^[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$",
}


def rows_where(table: Table, condition: str | None) -> Table:
    if condition is None:
        return table
    try:
        rows = _where_typed(table, condition) if table.is_text else table.rows.where(condition)
        # Spark Connect analyses a plan only when asked, and reuses the schema behind a filter.
        rows.select("*").schema  # noqa: B018
    except AnalysisException as error:
        raise InputError(
            f"--where cannot use {quoted(condition)}: {root_cause(error).partition(' SQLSTATE')[0]}"
        ) from None
    return replace(table, rows=rows, parquet_files=())


def _where_typed(table: Table, condition: str) -> DataFrame:
    """Spark would compare the text '3.5' with 3 as a whole number, or else fail."""
    hidden = [f"slabscan {place}" for place in range(len(table.columns))]
    plain = map(F.col, table.plain_rows.columns)
    seen = dict(zip(table.columns, plain, strict=True)) | _as_numbers(table, condition)
    both = table.plain_rows.select("*", *seen.values()).toDF(*hidden, *seen)
    return both.where(condition).select(*hidden).toDF(*table.columns)


def _as_numbers(table: Table, condition: str) -> dict[str, Column]:
    """The columns of text that the condition may name, and that hold nothing but numbers."""
    texts = {
        field.name: _unpadded(F.col(plain_name(place)), table.decimal_mark)
        for place, field in enumerate(table.rows.schema)
        if isinstance(field.dataType, T.StringType) and field.name.lower() in condition.lower()
    }
    trials = [(name, kind) for name in texts for kind in reversed(_NUMBERS)]
    if not trials:
        return {}
    fits = (F.bool_and(texts[name].rlike(_NUMBERS[kind])) for name, kind in trials)
    with explained_failures():
        (found,) = table.plain_rows.select(*fits).collect()
    pairs = zip(trials, found, strict=True)
    return {name: texts[name].cast(kind) for (name, kind), fit in pairs if fit}


def _unpadded(text: Column, decimal_mark: str | None) -> Column:
    """Null where it is missing, and with a decimal point."""
    text = F.trim(F.translate(text, ",.", ".,") if decimal_mark == "," else text)
    return F.when(~F.lower(text).isin(*MISSING_WORDS), text)
