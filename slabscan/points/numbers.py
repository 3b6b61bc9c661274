"""Columns of numbers, times and vectors as doubles, which Spark computes by itself."""

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

_SECONDS_PER_DAY = 86_400
_MICROSECONDS_IN = {"s": 1e6, "ms": 1e3, "us": 1.0}


def is_ml_vector(kind: T.DataType) -> bool:
    return type(kind).__name__ == "VectorUDT"


def ml_vector_as_array(column: Column) -> Column:
    from pyspark.ml.functions import vector_to_array

    return F.when(column.isNotNull(), vector_to_array(column))


def as_double(value: str, kind: T.DataType) -> str | None:
    """In SQL, or None for another type. Times count in seconds since 1970."""
    if isinstance(kind, T.NumericType | T.TimestampType | T.NullType):
        return f"cast({value} AS double)"
    if isinstance(kind, T.TimestampNTZType):
        # Casts and `timestampdiff` would apply the session's time zone.
        since = f"{value} - TIMESTAMP_NTZ '1970-01-01 00:00:00'"
        return f"cast(cast({since} AS decimal(19, 6)) * 1000000 AS long) / 1e6"
    if isinstance(kind, T.DateType):
        return f"cast(unix_date({value}) AS double) * {_SECONDS_PER_DAY}"
    return None


def times_as_seconds(values: pa.Array) -> pa.Array:
    """What `as_double` gives for times, where Spark reads no row. Other values are unchanged."""
    if pa.types.is_date32(values.type):
        values = values.cast(pa.timestamp("us"))
    if not pa.types.is_timestamp(values.type):
        return values
    if values.type.unit not in _MICROSECONDS_IN:
        values = values.cast(pa.timestamp("us", values.type.tz))
    # NumPy is quicker at this than Arrow's checked casts.
    seconds = values.view(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
    seconds *= _MICROSECONDS_IN[values.type.unit]
    seconds /= 1e6
    return pa.array(seconds, from_pandas=values.null_count > 0)  # a null has become NaN
