"""Finds the input, and opens it as a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import accumulate

from pyspark.sql import SparkSession

from ..errors import InputError
from ..names import matching_columns
from ..points.table import Table
from ..settings import Spelling
from .conversion import Conversion, Staging
from .detection import format_of
from .formats.libraries import LAYERED_FORMATS, LIBRARY_FORMATS, describer
from .formats.reader import Selection
from .listing import data_files, files_and_partitions, main_file, refuse_table_formats
from .spark_formats import UnreadableTypes, read_with_spark
from .storage import Location, locate
from .text.head import TextOptions
from .text.reader import text_readers

FILE_FORMATS = ("orc", "json", "csv", *LIBRARY_FORMATS)
_FORMAT_ALIASES = {"tsv": "csv", "txt": "csv", "text": "csv", "jsonl": "json", "ndjson": "json"}
_FORMAT_ALIASES |= {"laz": "las", "shp": "shapefile", "xls": "xlsx", "ods": "xlsx"}
SMALL_BYTES = 4 << 20


@dataclass(frozen=True)
class Input:
    path: str | None = None
    table: str | None = None
    format: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    text: TextOptions = field(default_factory=TextOptions)
    layer: str | None = None
    spelling: Spelling = field(default_factory=Spelling)

    @property
    def named_format(self) -> str | None:
        return self.format and _FORMAT_ALIASES.get(self.format.lower(), self.format.lower())

    @property
    def is_files(self) -> bool:
        return self.path is not None and self.named_format in (None, *FILE_FORMATS)

    def places(self, spark: SparkSession | None) -> list[Location]:
        """What the path names: one place, or a pattern's matches."""
        if self.path is None or not (self.is_files or re.match(r"[^:]*$|\w+:/", self.path)):
            return []
        place = locate(self.path, spark)
        places: list[Location] = [place] if place.exists() else list(place.matches())
        if not places and self.is_files:
            raise InputError(f"There is no input at {place}. Check the path.")
        return places

    def is_small(self) -> bool:
        """Whether it is a few megabytes of local files."""
        sizes = accumulate(file.size() for file in data_files(self.places(None)))
        return self.is_files and all(size < SMALL_BYTES for size in sizes)

    def would_read(self, place: Location, spark: SparkSession | None) -> bool:
        """Whether the path, as a pattern, matches a place that need not exist yet."""
        if not self.path or not self.is_files:
            return False
        pattern = locate(self.path, spark).uri.split("/")
        parts = place.uri.split("/")
        return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern, strict=False))

    def open(
        self,
        spark: SparkSession,
        coordinates: Sequence[str],
        other_columns: Sequence[str],
        staging: Staging | None,
    ) -> Table:
        """The header of a text file or a sheet is the line that names these columns."""
        reader = spark.read.options(**self.options)
        if self.table:
            return Table(reader.table(self.table))
        if not self.is_files:
            return Table(reader.format(self.format or "").load(self.path))
        places = self.places(spark)
        kind = self._format_at(places)
        if kind in ("parquet", "orc", "json", "json array"):
            with suppress(UnreadableTypes):
                return read_with_spark(spark, places, kind, self.options)
        files, partitions = zip(*files_and_partitions(places), strict=True)
        in_paths = list({name for partition in partitions for name in partition})
        wanted = (
            tuple(name for name in names if not matching_columns(name, in_paths))
            for names in (coordinates, other_columns)
        )
        selection = Selection(self.layer, next(wanted), next(wanted), self.text.header)
        conversion = Conversion(spark, files, partitions, staging)
        if kind != "csv":
            return conversion.table(conversion.readers(describer(kind, selection)))
        as_text = bool(staging and staging.is_for_csv)
        readers, mark = text_readers(files, selection, self.text, self.spelling, as_text)
        return replace(conversion.table(readers), is_text=True, decimal_mark=mark)

    def _format_at(self, places: list[Location]) -> str:
        first = next(data_files(places), None)
        if first is None:
            raise InputError(f"There are no data files at {self.path}. Check the path.")
        refuse_table_formats([*places, first])
        kind = self.named_format or format_of(main_file(first))
        if self.named_format == "json" and (found := format_of(first)).startswith("json"):
            kind = found
        if self.layer is not None and kind not in LAYERED_FORMATS:
            raise InputError(f"{first} has no layers or sheets. Leave --layer and --sheet out.")
        return kind
