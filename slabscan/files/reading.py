"""Finds the input, tells its format, and opens it as a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path

from pyspark.sql import SparkSession

from ..errors import InputError
from ..names import matching_columns
from ..points.table import Table
from .dialect import TextOptions, unpacked_head
from .storage import LocalPath, Location, ancestors, locate, unless_denied
from .text import read_text

FILE_FORMATS = ("parquet", "orc", "json", "csv")
_FORMAT_ALIASES = {"tsv": "csv", "txt": "csv", "text": "csv", "jsonl": "json", "ndjson": "json"}
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x93NUMPY": "a NumPy array",
    b"LASF": "a LAS point cloud",
    b"ARROW1": "an Arrow file",
    b"\x89HDF": "an HDF5 file",
}
SMALL_BYTES = 4 << 20
_CORRUPT = "slabscan corrupt line"


@dataclass(frozen=True)
class Input:
    path: str | None = None
    table: str | None = None
    format: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    text: TextOptions = field(default_factory=TextOptions)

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
        return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern))

    def open(self, spark: SparkSession, wanted: Sequence[str]) -> tuple[Table, str | None]:
        """The table, and its format if it is plain files. A text file's header names `wanted`."""
        reader = spark.read.options(**self.options)
        if self.table:
            return Table(reader.table(self.table)), None
        if not self.is_files:
            return Table(reader.format(self.format or "").load(self.path)), None
        places = self.places(spark)
        first = next(data_files(places), None)
        if first is None:
            raise InputError(f"There are no data files at {self.path}. Check the path.")
        _refuse_table_formats([*places, first])
        kind = self.named_format or _format_of(first)
        paths = [place.literal for place in places]
        if kind == "csv":
            return self._open_text(spark, places, wanted), kind
        if kind == "json":
            return _checked_json(
                Table(reader.json(paths, columnNameOfCorruptRecord=_CORRUPT))
            ), kind
        # Without it, a column that the first file lacks would silently be lost.
        rows = reader.format(kind).option("mergeSchema", True).load(paths)
        is_plain = kind == "parquet" and not self.options
        return Table(rows, parquet_files=mounted_files(places) if is_plain else ()), kind

    def _open_text(
        self, spark: SparkSession, places: list[Location], wanted: Sequence[str]
    ) -> Table:
        files: list[Location] = []
        partitions: dict[str, None] = {}
        for place in places:
            for file in data_files([place]):
                files.append(file)
                directories = file.uri.removeprefix(place.uri).split("/")[:-1]
                partitions |= {name.partition("=")[0]: None for name in directories if "=" in name}
        in_files = [name for name in wanted if not matching_columns(name, list(partitions))]
        return read_text(spark, files, in_files, self.text, list(partitions))


def mounted_files(places: Iterable[Location]) -> tuple[Path, ...]:
    """The data files in the order in which Spark lists them, if Python can open them all.

    Spark skips the files in a subdirectory that is no partition, so those are left to Spark.
    """
    paths: list[Path] = []
    for place in places:
        if not isinstance(place, LocalPath):
            return ()
        found = [Path(str(file)) for file in data_files([place])]
        if any(place.path not in (path, path.parent) for path in found):
            return ()
        paths += found
    return tuple(paths)


def _is_hidden(name: str) -> bool:
    """As Spark has it. A partition's name may begin with an underscore."""
    is_unfinished = name.endswith("._COPYING_")
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or is_unfinished


def data_files(places: Iterable[Location], given: bool = True) -> Iterator[Location]:
    for place in places:
        is_hidden = _is_hidden(place.name)
        if place.is_directory() and (given or not is_hidden):
            yield from data_files(place.children(), given=False)
        elif not is_hidden and not place.is_directory() and place.size():
            yield place
        elif given and is_hidden and place.size() and len(list(places)) == 1:
            raise InputError(f"Spark skips files whose names begin like {place.name}. Rename it.")


def _refuse_table_formats(places: Sequence[Location]) -> None:
    """Their directories keep deleted rows, and only the table's log tells those apart."""
    for directory in {each.uri: each for place in places for each in ancestors(place)}.values():
        if kind := _table_format(directory):
            raise InputError(
                f"{directory} is a {kind.title()} table, and its plain files would bring back "
                f"deleted rows. Read it with --format {kind} or --table, with {kind.title()}'s "
                "package on Spark."
            )


def _table_format(directory: Location) -> str | None:
    """Credentials may end at the input's prefix, and a directory's contents may show without it."""
    if unless_denied(directory.is_directory) is False:
        return None
    if unless_denied(directory.child("_delta_log").exists):
        return "delta"
    if unless_denied(directory.child(".hoodie").exists):
        return "hudi"
    metadata = directory.child("metadata")
    files = unless_denied(lambda: metadata.children() if metadata.is_directory() else [])
    return "iceberg" if any(".metadata.json" in file.name for file in files or ()) else None


def _format_of(file: Location) -> str:
    head = unpacked_head(file, 1 << 12)
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"ORC") and b"\0" in head:
        return "orc"
    for magic, kind in _UNREADABLE.items():
        if head.startswith(magic):
            raise InputError(f"{file} is {kind}. Save the table as CSV or Parquet.")
    if re.match(rb"(\xef\xbb\xbf)?\s*\[\s*\{", head):
        raise InputError(f"{file} is one JSON array. Save it as JSON Lines, an object to a line.")
    return "json" if re.match(rb"(\xef\xbb\xbf)?\s*\{", head) else "csv"


def _checked_json(table: Table) -> Table:
    if _CORRUPT in table.columns:
        raise InputError("The input has lines that are not JSON. Save one whole object to a line.")
    return table
