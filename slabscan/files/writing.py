"""Writes a DataFrame as a Parquet directory or as one CSV file."""

import csv
import io

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import SlabscanError
from ..points.columns import plain_name
from ..points.numbers import as_vector, is_vector
from .outputs import Output
from .storage import Location


def write_rows(rows: DataFrame, output: Output, expected: int) -> DataFrame:
    """Write the expected number of rows, and return the quickest way to read them again."""
    if output.is_file:
        _write_csv(rows, output, expected)
        return rows
    rows.write.parquet(output.staged.uri)
    written = rows.sparkSession.read.schema(rows.schema).parquet(output.staged.literal)
    check_all_written(written.count(), expected, output.staged)
    return written


def check_all_written(found: int, expected: int, place: Location) -> None:
    """Spark reports success even if each executor wrote to a disk of its own."""
    if found != expected:
        raise SlabscanError(
            f"The driver finds {found:,} rows at {place}, and not {expected:,}. Use a path that "
            "the driver and all executors share, and an input that does not change during the job."
        )


def _write_csv(rows: DataFrame, output: Output, expected: int) -> None:
    """The executors write the parts side by side, and the driver only strings them together."""
    plain = rows.toDF(*map(plain_name, range(len(rows.columns))))
    parts = output.staging.child("parts")
    plain.select(*map(_as_cell, plain.schema)).write.csv(
        parts.uri,
        escape='"',
        ignoreLeadingWhiteSpace=False,
        ignoreTrailingWhiteSpace=False,
        emptyValue="",
        timestampFormat="yyyy-MM-dd'T'HH:mm:ss[.SSSSSS]XXX",
    )
    reader = rows.sparkSession.read.options(multiLine=True, escape='"', lineSep="\n")
    check_all_written(reader.csv(parts.literal, "first string").count(), expected, parts)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(rows.columns)
    written = [part for part in parts.children() if part.name.startswith("part-")]
    written.sort(key=lambda part: int(part.name.split("-")[1]))
    output.staged.write(header.getvalue().encode(), written)


def _as_cell(field: T.StructField) -> Column:
    column, kind = F.col(field.name), field.dataType
    if isinstance(kind, T.ArrayType | T.StructType | T.MapType):
        column = F.to_json(column)
    elif is_vector(kind):
        column = F.to_json(as_vector(field.name, kind, field.name))
    elif isinstance(kind, T.BinaryType):
        column = F.hex(column)
    elif not isinstance(kind, T.NumericType | T.BooleanType | T.TimestampType):
        column = column.cast("string")
    return column.alias(field.name)
