"""Writes a DataFrame as a Parquet directory or as one CSV file."""

import csv
import io

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..pipeline.numbers import as_vector, is_vector
from ..pipeline.source import plain_name
from .outputs import Output


def write_table(rows: DataFrame, output: Output) -> None:
    if output.is_file:
        _write_csv(rows, output)
    else:
        rows.write.parquet(output.staged.uri)


def _write_csv(rows: DataFrame, output: Output) -> None:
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
