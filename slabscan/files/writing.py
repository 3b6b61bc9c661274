"""Writes a DataFrame as a Parquet directory or as one CSV file."""

import csv
import io

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import SlabscanError
from ..points.fields import is_spatial
from ..points.numbers import is_ml_vector, ml_vector_as_array
from ..points.table import Table
from .geoparquet import Geo, add_geo
from .listing import data_files
from .outputs import Output
from .storage import Location

TIMESTAMP_FORMAT = "yyyy-MM-dd'T'HH:mm:ss[.SSSSSS]XXX"


def write_rows(rows: DataFrame, output: Output, expected: int, geo: Geo | None = None) -> DataFrame:
    """Write the expected number of rows, and return the quickest way to read them again."""
    if output.is_file:
        _write_csv(rows, output, expected)
        return rows
    rows.write.parquet(output.staged.uri)
    if geo:
        for file in list(data_files([output.staged])):
            add_geo(file, geo)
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
    plain = Table(rows).plain_rows
    cells = {field.name: cell for field in plain.schema if (cell := _as_cell(field)) is not None}
    parts = output.staging.child("parts")
    plain.select(*(cells.get(name, name) for name in plain.columns)).write.csv(
        parts.uri,
        escape='"',
        ignoreLeadingWhiteSpace=False,
        ignoreTrailingWhiteSpace=False,
        emptyValue="",
        timestampFormat=TIMESTAMP_FORMAT,
    )
    reader = rows.sparkSession.read.options(multiLine=True, escape='"', lineSep="\n")
    check_all_written(reader.csv(parts.literal, "first string").count(), expected, parts)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(rows.columns)
    output.staged.write(header.getvalue().encode(), parts_in_order(parts))


def parts_in_order(directory: Location) -> list[Location]:
    """The files that Spark's tasks wrote."""
    parts = [part for part in directory.children() if part.name.startswith("part-")]
    return sorted(parts, key=lambda part: int(part.name.split("-")[1]))


def _as_cell(field: T.StructField) -> Column | None:
    """None where Spark's own spelling will do."""
    name, kind = field.name, field.dataType
    if isinstance(kind, T.StringType | T.NumericType | T.BooleanType | T.TimestampType):
        return None
    if isinstance(kind, T.ArrayType | T.StructType | T.MapType):
        return F.to_json(name)
    if is_ml_vector(kind):
        return F.to_json(ml_vector_as_array(F.col(name)))
    if is_spatial(kind):
        return F.expr(f"hex(st_asbinary({name}))")
    return F.hex(name) if isinstance(kind, T.BinaryType) else F.col(name).cast("string")
