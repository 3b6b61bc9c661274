"""Decoders turn text and shapes into numbers. They work on Arrow arrays, wherever those are."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..arguments import DATE_ORDERS
from ..errors import InputError
from .geometry import is_shape
from .text_numbers import is_number
from .text_times import TimeText, is_time

NUMBERS, TIMES, SHAPES = "numbers", "times", "shapes"
# Why a row has no numbers, or null.
PARSE_ERROR = "parse_error"


class Decoder(Protocol):
    def decode(self, values: pa.Array) -> list[pa.Array]:
        """An array of doubles for each axis. It raises `InputError` for a value of another kind."""


def kind_of(text: str) -> str | None:
    """Which kind of value a text spells, if any. It has no padding."""
    if is_shape(text):  # first, since WKB in hexadecimal may happen to be all digits
        return SHAPES
    return NUMBERS if is_number(text) else TIMES if is_time(text) else None


def kind_of_column(texts: Sequence[str], date_format: str | None) -> str:
    """What most of these values are, so that an error names the odd one. None is missing."""
    if texts and date_format not in (None, *DATE_ORDERS):
        times = TimeText("", date_format).parse(pa.array(texts, pa.string()))
        if times.null_count < len(texts) / 2:
            return TIMES
    kinds = Counter(filter(None, map(kind_of, texts)))
    return kinds.most_common(1)[0][0] if kinds else NUMBERS


def decoded_in_spark(
    columns: Sequence[str], decoders: Sequence[Decoder], names: Sequence[str]
) -> Column:
    """A struct of all the decoders' axes under those names, and of PARSE_ERROR."""
    fields = [T.StructField(name, T.DoubleType()) for name in names]
    kind = T.StructType([*fields, T.StructField(PARSE_ERROR, T.StringType())])
    decode = partial(_decode, tuple(decoders), tuple(names))
    return F.arrow_udf(lambda *values: decode(values), kind)(*columns)  # type: ignore[call-overload]


def _decode(
    decoders: Sequence[Decoder], names: Sequence[str], columns: Sequence[pa.Array]
) -> pa.StructArray:
    """An error travels as a value. Raised in a task, it would cause retries and a stack trace."""
    rows = len(columns[0])
    try:
        pairs = zip(decoders, columns, strict=True)
        axes = [axis for decoder, values in pairs for axis in decoder.decode(values)]
        errors = pa.nulls(rows, pa.string())
    except InputError as error:
        axes, errors = [pa.nulls(rows, pa.float64())] * len(names), pa.repeat(error.message, rows)
    return pa.StructArray.from_arrays([*axes, errors], [*names, PARSE_ERROR])
