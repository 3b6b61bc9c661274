"""What a task does with the parts of files that it gets: read them into one common schema."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ..engine.records import ArrowBatches
from ..errors import InputError, SlabscanError, root_cause
from ..points.table import SkippedLines, plain_name
from .arrow_types import conformed
from .formats.reader import FilePart, FileReader, ReadAgain
from .listing import Partition
from .parquet_files import write_whole_file

REPORT = "report"

Describe = Callable[[Path, str], FileReader]


class PartReport(NamedTuple):
    file: int
    start: int
    skipped: SkippedLines
    # It travels as a value, because raised in a task it would cause retries.
    obstacle: SlabscanError | ReadAgain | None


class Described(NamedTuple):
    file: int
    reader: FileReader


def describe_parts(
    describe: Describe, names: list[str], parts: Iterable[FilePart]
) -> Iterator[Described]:
    for part in parts:
        with _naming_the_file(names[part.file]):
            reader = describe(part.path, names[part.file])
        yield Described(part.file, reader)


@dataclass(frozen=True)
class Converter:
    readers: tuple[FileReader, ...]
    partitions: tuple[Partition, ...]
    schema: pa.Schema

    def to_parquet(self, directory: Path, parts: Iterator[FilePart]) -> list[PartReport]:
        """One file for all the parts, whose name sorts as the first of them does."""
        first, reports = next(parts, None), list[PartReport]()
        if first is not None:
            path = directory / f"{first.file:09}-{first.start:015}.parquet"
            batches = self._batches(chain([first], parts), reports)
            # The file is read a few times and deleted, so nothing that takes time pays.
            write_whole_file(
                path, self.schema, batches, use_dictionary=False, write_statistics=False
            )
        return reports

    def to_rows(self, parts: Iterator[FilePart]) -> ArrowBatches:
        """The columns have plain names. Each part's report is a row of its own, in REPORT."""
        names, reports = [*map(plain_name, range(len(self.schema))), REPORT], list[PartReport]()
        for batch in self._batches(parts, reports):
            yield pa.record_batch([*batch.columns, pa.nulls(len(batch), pa.binary())], names)
        nulls = [pa.nulls(len(reports), kind) for kind in self.schema.types]
        yield pa.record_batch([*nulls, pa.array(map(pickle.dumps, reports), pa.binary())], names)

    def _batches(self, parts: Iterator[FilePart], reports: list[PartReport]) -> ArrowBatches:
        for part in parts:
            reader, skipped, obstacle = self.readers[part.file], [], None
            try:
                with _naming_the_file(reader.name):
                    for found in reader.read(part):
                        if isinstance(found, SkippedLines):
                            skipped.append(found)
                        elif len(found):
                            yield conformed(found, self.schema, self.partitions[part.file])
            except (SlabscanError, ReadAgain) as error:
                obstacle = error
            reports.append(PartReport(part.file, part.start, SkippedLines.sum(skipped), obstacle))


def better_readers(reports: list[PartReport]) -> dict[int, FileReader]:
    """Only a file's first obstacle counts: a later part may have begun inside a quote."""
    first: dict[int, Exception] = {}
    for report in reports:
        if report.obstacle:
            first.setdefault(report.file, report.obstacle)
    for obstacle in first.values():
        if not isinstance(obstacle, ReadAgain):
            raise obstacle
    return {file: each.reader for file, each in first.items() if isinstance(each, ReadAgain)}


@contextmanager
def _naming_the_file(name: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except SlabscanError, ReadAgain, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {name}: {root_cause(error).rstrip('.')}. Restore the file or, if it is "
            "not one of the input's, leave it out with a pattern such as 'tiles/*.laz'."
        ) from error
