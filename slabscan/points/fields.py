"""A field is a column of the user's table, or a part of one, that gives a point some numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError
from ..names import Reference, listing, matching_columns
from .decoders import Decoder
from .numbers import is_ml_vector, ml_vector_as_array
from .table import Table, plain_name
from .text_times import TimeText


class Axis(NamedTuple):
    name: str
    point_axis: str | None = None  # "x" or "y", if it is that of a point
    is_geographic: bool | None = None  # whether that point is in degrees; None if nothing says


@dataclass(frozen=True)
class Field:
    reference: Reference  # with each step spelt as in the table
    name: str
    kind: T.DataType
    axes: tuple[Axis, ...]
    is_ml_vector: bool = False  # the column, which SQL then sees as an array
    decoder: Decoder | None = None

    @classmethod
    def find(cls, table: Table, reference: Reference) -> tuple[Field, tuple[str | int, ...]]:
        """Also the steps that are left where they reach a value that may be a point."""
        kind = table.rows.schema[reference.place].dataType
        is_vector, found = is_ml_vector(kind), Reference(reference.place)
        kind = T.ArrayType(T.DoubleType()) if is_vector else kind
        for step in reference.steps:
            if _needs_decoding(kind):
                break
            step, kind = _step_into(kind, step, found.name(table.columns))
            found = found._replace(steps=(*found.steps, step))
        name = found.name(table.columns)
        return cls(found, name, kind, (Axis(name),), is_vector), reference.steps[len(found.steps) :]

    @property
    def needs_decoding(self) -> bool:
        return _needs_decoding(self.kind)

    @property
    def is_time(self) -> bool:
        is_typed = isinstance(self.kind, T.TimestampType | T.TimestampNTZType | T.DateType)
        return is_typed or isinstance(self.decoder, TimeText)

    @property
    def sql(self) -> str:
        """On the rows that `rows_for` gives. A spatial type comes as WKB."""
        place = self.reference.place
        sql = _array_name(place) if self.is_ml_vector else plain_name(place)
        for step in self.reference.steps:
            if isinstance(step, int):
                sql = f"get({sql}, {step})"
            else:
                sql = f"{sql}.`{step.replace('`', '``')}`"
        return f"st_asbinary({sql})" if is_spatial(self.kind) else sql

    def stored_values(self, column: pa.Array) -> pa.Array:
        """What `sql` gives, where Spark reads no row."""
        for step in self.reference.steps:
            if isinstance(step, int):
                column = _elements(column, step)
            else:
                column = pc.struct_field(column, [step])
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def is_spatial(kind: T.DataType) -> bool:
    return isinstance(kind, T.GeometryType | T.GeographyType)


def rows_for(table: Table, fields: Iterable[Field]) -> DataFrame:
    places = {field.reference.place for field in fields if field.is_ml_vector}
    arrays = {_array_name(place): ml_vector_as_array(F.col(plain_name(place))) for place in places}
    return table.plain_rows.withColumns(arrays) if arrays else table.plain_rows


def _needs_decoding(kind: T.DataType) -> bool:
    return isinstance(kind, T.StringType | T.BinaryType) or is_spatial(kind)


def _array_name(place: int) -> str:
    return f"array{place}"


def _step_into(kind: T.DataType, step: str | int, name: str) -> tuple[str | int, T.DataType]:
    if isinstance(step, int):
        if isinstance(kind, T.ArrayType):
            return step, kind.elementType
        raise InputError(f"Column '{name}' is no array, so it has no element [{step}].")
    if not isinstance(kind, T.StructType):
        raise InputError(f"Column '{name}' is no struct, so it has no field '{step}'.")
    matches = matching_columns(step, kind.names)
    if len(matches) != 1:
        raise InputError(
            f"Column '{name}' has no field '{step}'. Its fields are: {listing(kind.names)}."
        )
    return kind.names[matches[0]], kind[matches[0]].dataType


def _elements(lists: pa.Array, index: int) -> pa.Array:
    """Null where a list is too short."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    places = np.cumsum(lengths) - lengths + index
    return lists.flatten().take(pa.array(places, mask=lengths <= index))
