"""Picks out of the user's table the few columns that the executors' Python needs.

All other columns stay in the JVM, under plain names, so their own names and types do not matter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..engine.query_plan import optimised
from ..errors import InputError
from ..names import Reference, find_column
from ..settings import Spelling
from ..space import GROUP_AXES, Space, TimeAxis
from .coordinates import FieldFinder
from .decoders import PARSE_ERROR, decoded_in_spark
from .fields import Axis, Field, rows_for
from .fingerprints import CHECKSUM_MASK, fingerprint_sql
from .groups import check_groups, with_group_numbers, without_collation
from .numbers import as_double
from .reader import KEY, TIME, WEIGHT, PointReader
from .table import Table, plain_name


@dataclass(frozen=True)
class PointColumns:
    table: Table
    reader: PointReader
    coordinates: tuple[Field, ...]
    extras: dict[str, Field]  # the time, the weight and the key, if there are such
    group_places: list[int]
    group_types: Sequence[T.DataType] = ()
    notes: tuple[str, ...] = ()  # for the summary
    is_inlined: bool = False  # whether `rows` comes from the optimised plan

    @cached_property
    def rows(self) -> DataFrame:
        """The user's columns as c0, c1, ...; then the reader's columns."""
        rows = rows_for(self.table, (field for _, field in self.fields))
        rows = with_group_numbers(rows, list(map(plain_name, self.group_places)), self.group_types)
        ours = [
            f"{_in_sql(name, field)} AS {name}"
            for (name, *_), field in self.fields
            if not field.decoder
        ]
        if decoded := [(names, field) for names, field in self.fields if field.decoder]:
            columns = [field.sql for _, field in decoded]
            rows = rows.selectExpr("*", *(f"{sql} AS text{n}" for n, sql in enumerate(columns)))
            values = decoded_in_spark(
                [f"text{n}" for n in range(len(columns))],
                [field.decoder for _, field in decoded if field.decoder],
                [name for names, _ in decoded for name in names],
            )
            rows, ours = rows.withColumn("decoded", values), [*ours, "decoded.*"]
        rows = rows.selectExpr(*self.users_columns, *self.reader.group_columns, *ours)
        return optimised(rows) if self.is_inlined else rows

    @cached_property
    def points(self) -> DataFrame:
        """The columns that the reader reads."""
        return self.rows.selectExpr(*self.rows.columns[len(self.table.columns) :])

    @property
    def fields(self) -> Iterator[tuple[list[str], Field]]:
        """Each with the reader's names for the columns that it gives."""
        names = iter(self.reader.place_columns)
        for field in self.coordinates:
            yield (
                [next(names) for _ in range(1 if self.reader.is_array else len(field.axes))],
                field,
            )
        yield from (([name], field) for name, field in self.extras.items())

    @property
    def axes(self) -> list[Axis]:
        return [axis for field in self.coordinates for axis in field.axes]

    @property
    def users_columns(self) -> list[str]:
        return list(map(plain_name, range(len(self.table.columns))))

    @property
    def group_names(self) -> tuple[str, ...]:
        return tuple(self.table.columns[place] for place in self.group_places)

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
    def vector(self) -> str:
        """In SQL, the coordinates without the time as one array."""
        return "x0" if self.reader.is_array else f"array({', '.join(self.reader.place_columns)})"

    @property
    def is_missing(self) -> str:
        """In SQL, the rows that `Space.usable` leaves out."""
        vector = self.vector
        # The search gives null if there is a null. A lambda would turn off code generation.
        missing = f"coalesce(array_contains({vector}, double('NaN')), true) OR size({vector}) = 0"
        if self.reader.space.time:
            missing += f" OR isnan({TIME}) OR {TIME} IS NULL"
        if self.reader.space.metric == "cosine":
            missing += f" OR (array_min({vector}) = 0 AND array_max({vector}) = 0)"
        return f"({missing})" + f" AND {PARSE_ERROR} IS NULL" * (PARSE_ERROR in self.rows.columns)

    def in_labelled(self, table: Table, cluster: int) -> PointColumns:
        """The same points in the same rows with further columns, keyed by the one at `cluster`."""
        key, _ = Field.find(table, Reference(cluster))
        return replace(self, table=table, extras={**self.extras, KEY: key}, is_inlined=False)


def find_point_columns(
    table: Table,
    columns: Sequence[str],
    group_by: Sequence[str] = (),
    *,
    metric: str = "euclidean",
    spelling: Spelling | None = None,
    weight: str | None = None,
    min_pts: int = 1,
    time: str | None = None,
    within: float = 0,
    dimensions: int | None = None,
    group_types: Sequence[T.DataType] = (),
    key: str | None = None,
) -> PointColumns:
    """A model knows the `dimensions` and `group_types` already, and the table must follow them.

    `key` names a column of the table that the points carry as their key.
    """
    finder = FieldFinder(table, metric, spelling or Spelling())
    group_places = list(dict.fromkeys(find_column(name, table.columns) for name in group_by))
    check_groups(table, group_places)
    coordinates = tuple(finder.coordinates(columns, dimensions))
    named = {TIME: time, WEIGHT: weight, KEY: key}
    extras = {ours: finder.one_number(name) for ours, name in named.items() if name}
    names = tuple(axis.name for field in coordinates for axis in field.axes)
    time_axis = TimeAxis(extras[TIME].name, within, extras[TIME].is_time) if time else None
    if time_axis and time_axis.name in names:
        raise InputError(
            f"'{time_axis.name}' is both a coordinate and the time. Leave it out of the columns."
        )
    space = Space(metric, names, group_axes=GROUP_AXES if group_places else 0, time=time_axis)
    reader = PointReader(space, isinstance(coordinates[0].kind, T.ArrayType), weight, min_pts)
    return PointColumns(table, reader, coordinates, extras, group_places, group_types, finder.notes)


def _in_sql(name: str, field: Field) -> str | None:
    if name == KEY:
        return f"cast({field.sql} AS int)"
    if isinstance(field.kind, T.ArrayType):
        return f"cast({field.sql} AS array<double>)"
    return as_double(field.sql, field.kind)
