"""Saves a text table as Parquet before it is clustered, so that the text is parsed only once."""

from dataclasses import replace

from pyspark.sql import functions as F

from ..names import find_column
from ..pipeline.failures import COMPLAINT_MARK, explained_failures
from ..pipeline.source import plain_name, prepare
from ..pipeline.table import COMPLAINT, Table
from .storage import Location


def as_parquet(table: Table, coordinates: tuple[str, ...], place: Location) -> Table:
    """Coordinates that are spelt as numbers become numbers. All else keeps its text."""
    source = prepare(table, coordinates)
    columns = [F.col(plain_name(index)) for index in range(len(table.columns))]
    for name, parsed in zip(coordinates, source.layout.coordinates, strict=True):
        index = find_column(name, table.columns)
        if table.columns[index] in table.number_columns:
            columns[index] = F.col(parsed)
    complain = F.raise_error(
        F.concat(F.lit(COMPLAINT_MARK), F.col(COMPLAINT), F.lit(COMPLAINT_MARK))
    )
    columns[0] = F.when(F.isnull(COMPLAINT), columns[0]).otherwise(complain)
    rows = source.rows.select(*columns).toDF(*table.columns)
    with explained_failures():
        rows.write.parquet(place.uri)
    staged = rows.sparkSession.read.schema(rows.schema).parquet(place.literal)
    return replace(table, rows=staged, notes=())
