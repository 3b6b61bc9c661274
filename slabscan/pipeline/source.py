"""Picks out of the user's table the few columns that the executors' Python needs.

All other columns stay in the JVM, under plain names, so their own names and types do not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError
from ..names import find_column
from .blocks import WEIGHT, Layout
from .groups import group_numbers
from .numbers import Numbers, as_numbers, as_vector, is_vector
from .pieces import Piece
from .table import COMPLAINT, POSITION, Table

MAX_DIMENSIONS = 16_384
_PLAIN_NUMBERS = (T.IntegralType, T.FloatType, T.DoubleType)


@dataclass(frozen=True)
class Source:
    names: list[str]  # the user's columns
    rows: DataFrame  # those as c0, c1, ...; then the layout's columns
    layout: Layout
    coordinate_names: tuple[str, ...]
    group_columns: dict[str, str]  # from the user's name to ours
    pieces: tuple[Piece, ...]
    stored_columns: dict[str, str]  # from the layout's names to the pieces', if they hold all as is

    @property
    def points(self) -> DataFrame:
        return self.rows.select(*self.layout.columns)

    def last_columns(self, count: int) -> list[str]:
        """Our names for the user's last columns."""
        return [plain_name(place) for place in range(len(self.names) - count, len(self.names))]


def prepare(
    table: Table,
    columns: Sequence[str],
    group_by: Sequence[str] = (),
    weight: str | None = None,
    dimensions: int | None = None,
    group_types: Sequence[T.DataType] = (),
) -> Source:
    """A model knows the `dimensions` and `group_types` already, and the table must follow them."""
    rows = table.rows.toDF(*map(plain_name, range(len(table.columns))), *table.notes)
    places = [find_column(name, table.columns) for name in columns]
    if len(set(places)) < len(places):
        raise InputError("The columns name the same column twice. Name each once.")
    coordinates, names, is_array = _coordinates(table, rows, places, dimensions)
    group_places = [find_column(name, table.columns) for name in group_by]
    groups = {table.columns[place]: plain_name(place) for place in group_places}
    group_values = group_numbers(rows, groups, group_types)
    layout = Layout(POSITION in table.notes, len(names), is_array, len(group_values), weight)
    numbers = dict(zip(layout.coordinates, coordinates, strict=True))
    if weight:
        numbers[WEIGHT] = _numbers(table, find_column(weight, table.columns))
    rows = _with_numbers(rows, numbers)
    for name, value in zip(layout.groups, group_values, strict=True):
        rows = rows.withColumn(name, value)
    layout = replace(layout, has_complaints=COMPLAINT in rows.columns)
    rows = rows.withColumns(dict(zip(layout.keys, _keys(layout), strict=True)))
    stored = _stored_columns(table, layout, places, group_places)
    return Source(table.columns, rows, layout, names, groups, table.pieces, stored)


def plain_name(place: int) -> str:
    return f"c{place}"


def fingerprint(layout: Layout, salt: int) -> Column:
    """A hash of a row's group and coordinates, and so of all that its label depends on."""
    return F.xxhash64(F.lit(salt), *layout.groups, *layout.coordinates)


def _with_numbers(rows: DataFrame, numbers: dict[str, Numbers]) -> DataFrame:
    complaints = [F.col(COMPLAINT)] if COMPLAINT in rows.columns else []
    for name, (_, complaint) in numbers.items():
        if complaint is not None:
            complaints.append(F.when(F.isnull(name), complaint))
    rows = rows.withColumns({name: values for name, (values, _) in numbers.items()})
    return rows.withColumn(COMPLAINT, F.coalesce(*complaints)) if complaints else rows


def _keys(layout: Layout) -> list[Column]:
    """What a label finds its row by."""
    if layout.by_position:
        return [F.col(POSITION)]
    return [fingerprint(layout, 1), fingerprint(layout, 2)]


def _coordinates(
    table: Table, rows: DataFrame, places: list[int], dimensions: int | None
) -> tuple[list[Numbers], tuple[str, ...], bool]:
    name, kind = table.columns[places[0]], table.rows.schema[places[0]].dataType
    if len(places) > 1 or not is_vector(kind):
        names = tuple(table.columns[place] for place in places)
        return [_numbers(table, place) for place in places], names, False
    vector = as_vector(plain_name(places[0]), kind, name)
    if dimensions is None:
        first = rows.select(F.size(vector).alias("size")).where("size > 0").first()
        dimensions = int(first["size"]) if first else 2
    if dimensions > MAX_DIMENSIONS:
        raise InputError(
            f"Column '{name}' has {dimensions:,} dimensions, and the limit is "
            f"{MAX_DIMENSIONS:,}. Reduce them first, for example with PCA."
        )
    return [Numbers(vector)], tuple(f"{name}[{axis}]" for axis in range(dimensions)), True


def _stored_columns(
    table: Table, layout: Layout, places: list[int], group_places: list[int]
) -> dict[str, str]:
    """Empty if any column needs a conversion that only Spark knows."""
    wanted = dict(zip(layout.coordinates, places, strict=True))
    for place in group_places:
        is_whole = isinstance(table.rows.schema[place].dataType, T.IntegralType)
        if layout.group_columns > 1 or not is_whole:
            return {}
        wanted["group0"] = place
    if layout.weight_name:
        wanted[WEIGHT] = find_column(layout.weight_name, table.columns)
    kinds = (table.rows.schema[place].dataType for place in wanted.values())
    if not all(isinstance(getattr(kind, "elementType", kind), _PLAIN_NUMBERS) for kind in kinds):
        return {}
    stored = {ours: table.columns[place] for ours, place in wanted.items()}
    return stored | ({"key0": table.position_column} if table.position_column else {})


def _numbers(table: Table, place: int) -> Numbers:
    kind = table.rows.schema[place].dataType
    return as_numbers(plain_name(place), kind, table.columns[place], table.decimal_mark)
