"""Turns files that Spark cannot read into a table, with a reader for each file.

The executors read the files' parts side by side. The rows are saved as Parquet beside the output,
so that the pipeline's several scans do not parse them again.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from ..engine.failures import explained_failures
from ..engine.records import ArrowBatches
from ..engine.resources import Resources
from ..engine.spark_shuffle import SparkStage, map_on_executors
from ..points.table import SkippedLines, Table, plain_name
from . import transport
from .arrow_types import common_schema
from .converter import (
    REPORT,
    Converter,
    Describe,
    Described,
    PartReport,
    better_readers,
    describe_parts,
)
from .formats.reader import PART_BYTES, FilePart, FileReader
from .geoparquet import common_geo
from .listing import Partition, data_files, mounted_files
from .storage import LocalPath, Location
from .text.reader import TextReader

# The driver converts this much in less time than the executors need to start their Python.
DRIVER_BYTES = 32 << 20
_TASKS_PER_CORE = 2


class Staging(NamedTuple):
    place: Location
    # A CSV output keeps the order of a single file's rows, and the spelling of its coordinates.
    is_for_csv: bool


@dataclass(frozen=True)
class Conversion:
    spark: SparkSession
    files: Sequence[Location]
    partitions: Sequence[Partition]
    staging: Staging | None  # without it, each scan reads the files again

    def readers(self, describe: Describe) -> list[FileReader]:
        task = partial(describe_parts, describe, list(map(str, self.files)))
        if self._mounted_parts:
            return [each.reader for each in task(self._mounted_parts)]
        found = _collect(transport.whole_files(self.spark, self.files), task, Described)
        return [each.reader for each in sorted(found, key=lambda each: each.file)]

    def table(self, readers: Sequence[FileReader]) -> Table:
        geo = common_geo((reader.name, reader.geo) for reader in readers)
        while True:
            table, reports = self._convert(readers)
            if not (better := better_readers(reports)):
                break
            readers = [better.get(number, reader) for number, reader in enumerate(readers)]
        notes = tuple(dict.fromkeys(note for reader in readers for note in reader.notes))
        skipped = SkippedLines.sum(report.skipped for report in reports)
        return replace(table, geo=geo, skipped=skipped, notes=notes)

    def _convert(self, readers: Sequence[FileReader]) -> tuple[Table, list[PartReport]]:
        in_paths = dict.fromkeys((name for each in self.partitions for name in each), pa.string())
        schema = common_schema(reader.schema for reader in readers)
        known = {name.casefold() for name in schema.names}
        more = [field for field in in_paths.items() if field[0].casefold() not in known]
        converter = Converter(tuple(readers), tuple(self.partitions), pa.schema([*schema, *more]))
        if self.staging:
            self.staging.place.delete()
        with explained_failures():
            if self.staging and isinstance(self.staging.place, LocalPath):
                table, reports = self._with_arrow(converter, self.staging.place)
            else:
                table, reports = self._through_spark(converter)
        return table, sorted(reports, key=lambda report: (report.file, report.start))

    def _with_arrow(self, converter: Converter, place: LocalPath) -> tuple[Table, list[PartReport]]:
        place.path.mkdir(parents=True)
        task = partial(converter.to_parquet, place.path)
        if self._mounted_parts and self._bytes <= DRIVER_BYTES:
            reports = task(iter(self._parts(converter.readers)))
        else:
            reports = _collect(self._transport(converter.readers), task, PartReport)
        rows = self._staged_rows(_spark_schema(converter.schema.names, converter.schema.types))
        return Table(rows, parquet_files=mounted_files([place])), reports

    def _through_spark(self, converter: Converter) -> tuple[Table, list[PartReport]]:
        source, names = self._transport(converter.readers), converter.schema.names
        plain = [*map(plain_name, range(len(names))), REPORT]
        schema = _spark_schema(plain, [*converter.schema.types, pa.binary()])
        rows = map_on_executors(
            source.rows, partial(_on_parts, source.parts, converter.to_rows), schema
        )
        if self.staging:
            rows.write.parquet(self.staging.place.uri)
            rows = self._staged_rows(schema)
        reports = [pickle.loads(row[0]) for row in rows.select(REPORT).dropna().collect()]
        return Table(rows.where(f"{REPORT} IS NULL").drop(REPORT).toDF(*names)), reports

    def _staged_rows(self, schema: T.StructType) -> DataFrame:
        assert self.staging
        places = [self.staging.place]
        if self.staging.is_for_csv and len(self.files) == 1:
            places = list(data_files(places)) or places  # in one scan, the largest would be first
        scans = (self.spark.read.schema(schema).parquet(place.literal) for place in places)
        return reduce(lambda earlier, later: earlier.union(later), scans)

    def _transport(self, readers: Sequence[FileReader]) -> transport.Transport:
        if self._mounted_parts:
            parts, cores = self._parts(readers), Resources(self.spark).cores
            tasks = max(_TASKS_PER_CORE * cores, math.ceil(self._bytes / PART_BYTES))
            return transport.mounted(self.spark, parts, min(len(parts), tasks))
        if can_split := [each.can_split for each in readers if isinstance(each, TextReader)]:
            return transport.text_lines(self.spark, self.files, can_split)
        return transport.whole_files(self.spark, self.files)

    def _parts(self, readers: Sequence[FileReader]) -> list[FilePart]:
        return [
            whole._replace(start=span.start if span else 0, span=span)
            for whole, reader in zip(self._mounted_parts, readers, strict=True)
            for span in reader.spans()
        ]

    @cached_property
    def _mounted_parts(self) -> list[FilePart]:
        """Each whole file, or nothing if the files are not mounted."""
        return [
            FilePart(number, file.path)
            for number, file in enumerate(self.files)
            if isinstance(file, LocalPath)
        ]

    @cached_property
    def _bytes(self) -> int:
        return sum(file.size() for file in self.files)


def _collect(source: transport.Transport, task: Callable[[Any], Iterable[Any]], kind: type) -> Any:
    return SparkStage.on_rows(source.rows, partial(_on_parts, source.parts, task)).collect(kind)


def _on_parts(
    parts: Callable[[ArrowBatches], Iterator[FilePart]],
    task: Callable[[Iterator[FilePart]], Any],
    batches: ArrowBatches,
) -> Any:
    return task(parts(batches))


def _spark_schema(names: Sequence[str], kinds: Sequence[pa.DataType]) -> T.StructType:
    types = (from_arrow_type(kind, prefer_timestamp_ntz=True) for kind in kinds)
    return T.StructType([T.StructField(*field) for field in zip(names, types, strict=True)])
