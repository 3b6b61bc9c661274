"""Parquet, ORC and JSON, which Spark reads by itself."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from ..errors import InputError
from ..points.table import Table
from .geoparquet import Geo, common_geo, geo_metadata
from .listing import data_files, mounted_files
from .parquet_files import read_footer
from .storage import Location

_CORRUPT = "slabscan corrupt line"
_UNREADABLE_TYPE = re.compile("Illegal Parquet type|PARQUET_TYPE_|UNSUPPORTED_TIME_TYPE")
# The driver reads this many footers, to see whether GeoParquet files agree.
_MOST_FOOTERS = 1000


class UnreadableTypes(Exception):
    """The Parquet files have a type that Spark refuses."""


def read_with_spark(
    spark: SparkSession, places: Sequence[Location], kind: str, options: dict[str, str]
) -> Table:
    reader, paths = spark.read.options(**options), [place.literal for place in places]
    if kind.startswith("json"):
        is_array = kind == "json array" or None  # None leaves it to the options
        table = Table(reader.json(paths, columnNameOfCorruptRecord=_CORRUPT, multiLine=is_array))
        if _CORRUPT in table.columns:
            raise InputError(
                "The input is not JSON throughout. Save it as one array of objects, or with one "
                "whole object to a line."
            )
        return table
    try:
        # Without the option, a column that the first file lacks would silently be lost.
        rows = reader.format(kind).option("mergeSchema", True).load(paths)
        rows.schema  # noqa: B018 (Spark Connect opens the input only when asked)
    except (PySparkException, Py4JJavaError) as error:
        if kind == "parquet" and _UNREADABLE_TYPE.search(str(error)):
            raise UnreadableTypes from None
        raise
    if kind != "parquet":
        return Table(rows)
    geo = common_geo(islice(_described_files(places), _MOST_FOOTERS))
    return Table(rows, parquet_files=() if options else mounted_files(places), geo=geo)


def _described_files(places: Sequence[Location]) -> Iterator[tuple[str, Geo]]:
    """It ends at the first file that is not GeoParquet, which is usually the first of all."""
    for file in data_files(places):
        geo = geo_metadata(read_footer(file))
        if geo is None:
            return
        yield str(file), geo
