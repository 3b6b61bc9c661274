"""Picks out of the user's table the few columns that the executors' Python needs.

All other columns stay in the JVM, under plain names, so their own names and types do not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError
from ..names import find_column
from ..space import Space
from .fingerprints import CHECKSUM_MASK, fingerprint_sql
from .groups import group_numbers, without_collation
from .numbers import Numbers, as_numbers, as_vector, is_vector
from .reader import KEY, WEIGHT, PointReader
from .table import PARSE_ERROR, Table

MAX_DIMENSIONS = 16_384


@dataclass(frozen=True)
class PointColumns:
    table: Table
    rows: DataFrame  # the user's columns as c0, c1, ...; then the reader's columns
    reader: PointReader
    places: dict[str, int]  # where in the table the reader's columns come from, but for the groups
    group_places: list[int]

    @cached_property
    def points(self) -> DataFrame:
        """The columns that the reader reads."""
        return self.rows.drop(*self.users_columns)

    @property
    def users_columns(self) -> list[str]:
        return list(map(plain_name, range(len(self.table.columns))))

    @property
    def groups(self) -> dict[str, Column]:
        """The group columns by the user's names, comparing as they do in the clustering."""
        return {
            self.table.columns[place]: without_collation(
                F.col(plain_name(place)), self.table.rows.schema[place].dataType
            )
            for place in self.group_places
        }

    @property
    def fingerprint(self) -> str:
        return fingerprint_sql(self.reader.group_columns + self.reader.coordinate_columns)

    @property
    def checksum(self) -> Column:
        """A row's share of the checksums in `Totals`."""
        return F.expr(f"{self.fingerprint} & {CHECKSUM_MASK}")

    @property
    def is_missing(self) -> str:
        """In SQL, the rows that `Space.usable` leaves out."""
        vector = (
            "x0" if self.reader.is_array else f"array({', '.join(self.reader.coordinate_columns)})"
        )
        # The search gives null if there is a null. A lambda would turn off code generation.
        missing = f"coalesce(array_contains({vector}, double('NaN')), true) OR size({vector}) = 0"
        if self.reader.space.metric == "cosine":
            missing += f" OR (array_min({vector}) = 0 AND array_max({vector}) = 0)"
        return f"({missing})" + f" AND {PARSE_ERROR} IS NULL" * (PARSE_ERROR in self.rows.columns)


def find_point_columns(
    table: Table,
    columns: Sequence[str],
    group_by: Sequence[str] = (),
    *,
    metric: str = "euclidean",
    weight: str | None = None,
    min_pts: int = 1,
    dimensions: int | None = None,
    group_types: Sequence[T.DataType] = (),
    key: str | None = None,
) -> PointColumns:
    """A model knows the `dimensions` and `group_types` already, and the table must follow them.

    `key` names a column of the table that the points carry as their key.
    """
    names = table.columns
    rows = table.rows.toDF(
        *map(plain_name, range(len(names))), *[PARSE_ERROR] * table.has_parse_errors
    )
    places = [find_column(name, names) for name in columns]
    if len(set(places)) < len(places):
        raise InputError("The columns name the same column twice. Name each once.")
    coordinates, coordinate_names, is_array = _coordinates(table, rows, places, dimensions)
    group_places = [find_column(name, names) for name in group_by]
    groups = {names[place]: plain_name(place) for place in group_places}
    group_values = group_numbers(rows, groups, group_types)
    space = Space(metric, coordinate_names, group_axes=len(group_values))
    reader = PointReader(space, is_array, weight, min_pts)
    numbers = dict(zip(reader.group_columns, map(Numbers, group_values), strict=True))
    numbers |= dict(zip(reader.coordinate_columns, coordinates, strict=True))
    sources = dict(zip(reader.coordinate_columns, places, strict=True))
    if weight:
        sources[WEIGHT] = find_column(weight, names)
        numbers[WEIGHT] = _numbers(table, sources[WEIGHT])
    if key:
        sources[KEY] = find_column(key, names)
        numbers[KEY] = Numbers(F.col(plain_name(sources[KEY])).cast("int"))
    rows = _with_numbers(rows, numbers, table.has_parse_errors)
    return PointColumns(table, rows, reader, sources, group_places)


def plain_name(place: int) -> str:
    return f"c{place}"


def _with_numbers(rows: DataFrame, numbers: dict[str, Numbers], has_errors: bool) -> DataFrame:
    errors = [F.col(PARSE_ERROR)] if has_errors else []
    for name, (_, parse_error) in numbers.items():
        if parse_error is not None:
            errors.append(F.when(F.isnull(name), parse_error))
    rows = rows.withColumns({name: values for name, (values, _) in numbers.items()})
    return rows.withColumn(PARSE_ERROR, F.coalesce(*errors)) if errors else rows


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


def _numbers(table: Table, place: int) -> Numbers:
    kind = table.rows.schema[place].dataType
    return as_numbers(plain_name(place), kind, table.columns[place], table.decimal_mark)
