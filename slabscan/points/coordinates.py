"""From the names that the user gives to fields, each with its axes and its decoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..engine.failures import explained_failures
from ..errors import InputError
from ..geography import find_degrees
from ..names import Reference, no_such_column, references
from ..settings import Spelling
from .decoders import NUMBERS, SHAPES, TIMES, kind_of_column
from .fields import Axis, Field, is_spatial, rows_for
from .geometry import PointShapes, X, Y, Z, point_kind
from .missing import MISSING_WORDS, PADDING, is_missing
from .numbers import as_double
from .reference_systems import check_holds_points, described_column, is_geographic
from .table import Table
from .text_numbers import NumberText, decimal_mark
from .text_times import NUMERIC_DATE, TimeText, date_order, needs_order

MAX_DIMENSIONS = 16_384
_FIRST_ROWS, _LEAST_FIRST_ROWS, _FIRST_VALUES = 500, 10, 20_000
_AXIS_NAMES = "xyz"

_Steps = tuple[str | int, ...]


@dataclass
class FieldFinder:
    table: Table
    metric: str
    spelling: Spelling
    notes: tuple[str, ...] = ()  # for the summary

    def coordinates(self, names: Sequence[str], dimensions: int | None) -> list[Field]:
        """A model knows the `dimensions` of a vector already."""
        found = self._find(names)
        if len(found) == 1 and isinstance(found[0][0].kind, T.ArrayType):
            return [self._vector(found[0][0], dimensions)]
        fields = self._with_axes(found)
        axes = [axis.name for field in fields for axis in field.axes]
        if len(set(axes)) < len(axes):
            raise InputError("The columns name the same column twice. Name each once.")
        _check_dimensions(len(axes), "The columns have")
        return fields

    def one_number(self, name: str) -> Field:
        fields = self._with_axes(self._find([name]))
        if len(fields) > 1 or len(fields[0].axes) > 1:
            raise InputError(f"'{name}' stands for several numbers. Name one column of numbers.")
        return fields[0]

    def _find(self, names: Sequence[str]) -> list[tuple[Field, _Steps]]:
        found: list[Reference] = []
        for name in names:
            if not (theirs := references(name, self.table.columns)):
                raise no_such_column(name, self.table.columns)
            found += theirs
        fields = [Field.find(self.table, reference) for reference in found]
        for field, _ in fields:
            check_holds_points(self.table, field)
        return fields

    def _with_axes(self, found: list[tuple[Field, _Steps]]) -> list[Field]:
        found = [each for field, steps in found for each in self._unpacked(field, steps)]
        first = _first_values(self.table, [field for field, _ in found if field.needs_decoding])
        kinds = {name: self._kind_of(values) for name, values in first.items()}
        numbers = (text for name in first if kinds[name] == NUMBERS for text in first[name])
        mark = self.spelling.decimal_mark or self.table.decimal_mark or decimal_mark(numbers)
        fields = []
        for field, steps in found:
            kind = kinds.get(field.name)
            if is_spatial(field.kind) or isinstance(field.kind, T.BinaryType) or kind == SHAPES:
                field = self._points(field, steps, first[field.name])
            elif steps:
                raise InputError(f"Column '{field.name}' is text, and has no parts. Name it alone.")
            elif kind == TIMES:
                field = replace(field, decoder=self._times(field, first[field.name]))
            elif kind == NUMBERS:
                field = replace(field, decoder=NumberText(field.name, mark))
            elif not as_double(field.sql, field.kind):
                raise _not_numeric(field)
            fields.append(field)
        return fields

    def _kind_of(self, values: list[Any]) -> str:
        is_text = all(isinstance(value, str) for value in values)
        return kind_of_column(values, self.spelling.date_format) if is_text else SHAPES

    def _unpacked(self, field: Field, steps: _Steps) -> Iterator[tuple[Field, _Steps]]:
        """A struct that is a point gives a field for each axis."""
        if isinstance(field.kind, T.StructType) and (names := _point_fields(field.kind)):
            geographic = names[X].lower() != "x" or is_geographic(self.table, field)
            for axis in self._axes(field, len(names) > Z, geographic):
                inner = field.reference._replace(steps=(*field.reference.steps, names[axis]))
                part, _ = Field.find(self.table, inner)
                yield replace(part, axes=(_axis(part.name, axis, geographic),)), ()
        elif field.reference.steps in (("x",), ("y",)) and described_column(self.table, field):
            axis = _AXIS_NAMES.index(field.name[-1])
            yield (
                replace(field, axes=(_axis(field.name, axis, is_geographic(self.table, field)),)),
                (),
            )
        else:
            yield field, steps

    def _points(self, field: Field, steps: _Steps, first: list[Any]) -> Field:
        has_z, srid = point_kind(field.name, pa.array(first, None if first else pa.binary()))
        geographic = is_geographic(self.table, field, srid)
        if not steps:
            axes = self._axes(field, has_z, geographic)
            is_planar = not geographic and self.metric != "haversine"
            decoder = PointShapes(field.name, axes, has_z if is_planar else None)
        elif len(steps) == 1 and str(steps[0]).lower() in tuple(_AXIS_NAMES[: 2 + has_z]):
            decoder = PointShapes(field.name, (_AXIS_NAMES.index(str(steps[0]).lower()),))
        else:
            parts = ", ".join(f"{field.name}.{axis}" for axis in _AXIS_NAMES[: 2 + has_z])
            raise InputError(f"Column '{field.name}' holds points, whose parts are: {parts}.")
        named = (_axis(f"{field.name}.{_AXIS_NAMES[a]}", a, geographic) for a in decoder.axes)
        return replace(field, axes=tuple(named), decoder=decoder)

    def _axes(self, field: Field, has_z: bool, geographic: bool | None) -> tuple[int, ...]:
        """Beside degrees, z has a unit of its own, which nothing names."""
        if self.metric != "haversine" and not geographic:
            return (X, Y, Z) if has_z else (X, Y)
        if has_z:
            self.notes += (
                f"The points' z is left out, since its unit is unknown. To use it, add "
                f"{field.name}.z to the columns, with a scale.",
            )
        return (Y, X) if self.metric == "haversine" else (X, Y)

    def _times(self, field: Field, first: list[str]) -> TimeText:
        if self.spelling.date_format or not any(map(needs_order, first)):
            return TimeText(field.name, self.spelling.date_format)
        # The first rows of a sorted table may all be from one day.
        date = F.regexp_extract(F.expr(field.sql), NUMERIC_DATE, 0).alias("date")
        with explained_failures():
            dates = rows_for(self.table, [field]).select(date).dropna().distinct().collect()
        return TimeText(field.name, date_order(field.name, (row[0] for row in dates)))

    def _vector(self, field: Field, dimensions: int | None) -> Field:
        assert isinstance(field.kind, T.ArrayType)
        if not isinstance(field.kind.elementType, T.NumericType):
            raise _not_numeric(field)
        if dimensions is None:
            sizes = rows_for(self.table, [field]).selectExpr(f"size({field.sql}) AS size")
            first = sizes.where("size > 0").first()
            dimensions = int(first["size"]) if first else 2
        _check_dimensions(dimensions, f"Column '{field.name}' has")
        return replace(field, axes=tuple(Axis(f"{field.name}[{n}]") for n in range(dimensions)))


def _axis(name: str, axis: int, geographic: bool | None) -> Axis:
    return Axis(name) if axis == Z else Axis(name, _AXIS_NAMES[axis], geographic)


def _point_fields(kind: T.StructType) -> list[str]:
    """The names of a point's x, y and perhaps z. Empty if the struct is no point."""
    by_lower_case = {name.lower(): name for name in kind.names}
    if {"x", "y"} <= set(by_lower_case) <= {"x", "y", "z", "m"}:
        return [by_lower_case[axis] for axis in _AXIS_NAMES if axis in by_lower_case]
    degrees = find_degrees(kind.names)
    return [degrees.longitude, degrees.latitude] if degrees and len(kind.names) == 2 else []


def _first_values(table: Table, fields: list[Field]) -> dict[str, list[Any]]:
    """By name, from rows that have them all. They decide how each field is read."""
    if not fields:
        return {}
    rows = rows_for(table, fields).selectExpr(*(field.sql for field in fields))
    rows = rows.toDF(*(f"value{place}" for place in range(len(fields))))
    count = min(_FIRST_ROWS, max(_LEAST_FIRST_ROWS, _FIRST_VALUES // len(fields)))
    with explained_failures():
        columns = _present(rows.limit(count).collect(), len(fields))
        if lacking := [
            name for name, found in zip(rows.columns, columns, strict=True) if not found
        ]:
            is_present = ~F.lower(F.trim(F.col(lacking[0]).cast("string"))).isin(*MISSING_WORDS)
            later = _present(rows.where(is_present).limit(count).collect(), len(fields))
            columns = [first + more for first, more in zip(columns, later, strict=True)]
    return {field.name: values for field, values in zip(fields, columns, strict=True)}


def _present(rows: list[T.Row], width: int) -> list[list[Any]]:
    columns: list[list[Any]] = [[] for _ in range(width)]
    for row in rows:
        for values, value in zip(columns, row, strict=True):
            if isinstance(value, str) and not is_missing(value):
                values.append(value.strip(PADDING))
            elif value and not isinstance(value, str):
                values.append(bytes(value))
    return columns


def _check_dimensions(dimensions: int, subject: str) -> None:
    if dimensions > MAX_DIMENSIONS:
        raise InputError(
            f"{subject} {dimensions:,} dimensions, and the limit is {MAX_DIMENSIONS:,}. "
            "Reduce them first, for example with PCA."
        )


def _not_numeric(field: Field) -> InputError:
    remedy = "Use numbers, times or points, or one array or vector of numbers on its own."
    if isinstance(field.kind, T.StructType):
        remedy = f"Name its fields, such as {field.name}.{field.kind.names[0]}."
    if isinstance(field.kind, T.ArrayType):
        remedy = f"Name its elements, such as {field.name}[0], or give an array of numbers alone."
    return InputError(f"Column '{field.name}' is of type {field.kind.simpleString()}. {remedy}")
