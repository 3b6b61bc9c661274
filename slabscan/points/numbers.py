"""Spark expressions that read a column of any fitting type as numbers."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?")
_SECONDS_PER_DAY = 86_400
_HAS_ZONE = "^.{11}[0-9:.]+ *[^0-9:. ]"
_PADDING, _MINUS_SIGN = " \t\u00a0", "\u2212"


class Numbers(NamedTuple):
    values: Column
    parse_error: Column | None = None  # where the value is null: why, or null if it is missing


def is_vector(kind: T.DataType) -> bool:
    return isinstance(kind, T.ArrayType) or type(kind).__name__ == "VectorUDT"


def as_vector(column: str, kind: T.DataType, name: str) -> Column:
    if not isinstance(kind, T.ArrayType):
        from pyspark.ml.functions import vector_to_array

        return F.when(F.col(column).isNotNull(), vector_to_array(F.col(column)))
    if not isinstance(kind.elementType, T.NumericType):
        raise _not_numeric(name, kind)
    return F.col(column).cast("array<double>")


def as_numbers(column: str, kind: T.DataType, name: str, decimal_mark: str | None) -> Numbers:
    """Times count in seconds since 1970."""
    if isinstance(kind, T.NumericType | T.TimestampType | T.NullType):
        return Numbers(F.col(column).cast("double"))
    if isinstance(kind, T.TimestampNTZType):
        return Numbers(F.expr(_seconds_as_utc(column)))
    if isinstance(kind, T.DateType):
        return Numbers(F.unix_date(column).cast("double") * _SECONDS_PER_DAY)
    if isinstance(kind, T.StringType):
        return _parsed(column, name, decimal_mark)
    raise _not_numeric(name, kind)


def times_as_seconds(values: pa.Array) -> pa.Array:
    """What `as_numbers` gives for times, where Spark reads no row. Other values are unchanged."""
    if pa.types.is_date32(values.type):
        values = values.cast(pa.timestamp("us"))
    if not pa.types.is_timestamp(values.type):
        return values
    microseconds = values.cast(pa.timestamp("us", values.type.tz)).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)


def _parsed(column: str, name: str, decimal_mark: str | None) -> Numbers:
    text = f"replace(trim(BOTH '{_PADDING}' FROM {column}), '{_MINUS_SIGN}', '-')"
    time = (
        f"CASE WHEN {text} NOT LIKE '____-__-__%' THEN NULL "
        f"WHEN {text} RLIKE '{_HAS_ZONE}' THEN cast(try_cast({text} AS timestamp_ltz) AS double) "
        f"ELSE {_seconds_as_utc(f'try_cast({text} AS timestamp_ntz)')} END"
    )
    # Trimming is slow, so a plain number is first tried as it stands.
    attempts = [column, text] if decimal_mark is None else [_without_grouping(text, decimal_mark)]
    values = F.expr(f"coalesce({', '.join(map(_as_double, attempts))}, {time})")
    is_bad = ~F.lower(F.expr(text)).isin(*MISSING_WORDS)
    remedy = "Correct it, or leave it empty."
    if decimal_mark is None:
        remedy += " For a file with decimal commas, add --decimal comma."
    parse_error = F.concat(
        F.lit(f"Column '{name}' holds '"),
        F.substring(column, 1, 60),
        F.lit(f"', which is neither a finite number nor an ISO time. {remedy}"),
    )
    return Numbers(values, F.when(is_bad, parse_error))


def _seconds_as_utc(time: str) -> str:
    """For a time without a zone. Casts and `timestampdiff` would apply the session's zone."""
    since = f"{time} - TIMESTAMP_NTZ '1970-01-01 00:00:00'"
    return f"cast(cast({since} AS decimal(19, 6)) * 1000000 AS long) / 1e6"


def _as_double(text: str) -> str:
    """Java would read '5d' and '5f' as 5, so the text must end as a number does."""
    return f"if(ascii(substring({text}, -1)) BETWEEN 46 AND 57, try_cast({text} AS double), NULL)"


def _without_grouping(text: str, decimal_mark: str) -> str:
    grouping = "." if decimal_mark == "," else ","
    marks = f"{grouping} \u00a0\u202f\u2019"
    grouped = f"^[-+]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal_mark}][0-9]*)?$"
    # A grouping mark out of place becomes an x, which no number holds.
    return (
        f"if({text} RLIKE '{grouped}', translate({text}, '{decimal_mark}{marks}', '.'), "
        f"translate({text}, '{decimal_mark}{grouping}', '.x'))"
    )


def _not_numeric(name: str, kind: T.DataType) -> InputError:
    return InputError(
        f"Column '{name}' is of type {kind.simpleString()}. Use numbers or times, or one array "
        "or vector of numbers on its own."
    )
