"""Saves a text table as Parquet before it is clustered, so that the text is parsed only once."""

from dataclasses import replace

from pyspark.sql import functions as F

from ..engine.failures import PARSE_ERROR_MARK, explained_failures
from ..names import find_column
from ..points.columns import find_point_columns, plain_name
from ..points.table import PARSE_ERROR, Table
from .reading import mounted_files
from .storage import Location


def as_parquet(table: Table, coordinates: tuple[str, ...], place: Location) -> Table:
    """Coordinates that are spelt as numbers become numbers. All else keeps its text."""
    source = find_point_columns(table, coordinates)
    columns = [F.col(plain_name(index)) for index in range(len(table.columns))]
    for name, parsed in zip(coordinates, source.reader.coordinate_columns, strict=True):
        index = find_column(name, table.columns)
        if table.columns[index] in table.number_columns:
            columns[index] = F.col(parsed)
    fail = F.raise_error(
        F.concat(F.lit(PARSE_ERROR_MARK), F.col(PARSE_ERROR), F.lit(PARSE_ERROR_MARK))
    )
    columns[0] = F.when(F.isnull(PARSE_ERROR), columns[0]).otherwise(fail)
    rows = source.rows.select(*columns).toDF(*table.columns)
    with explained_failures():
        rows.write.parquet(place.uri)
    staged = rows.sparkSession.read.schema(rows.schema).parquet(place.literal)
    return replace(table, rows=staged, has_parse_errors=False, parquet_files=mounted_files([place]))
