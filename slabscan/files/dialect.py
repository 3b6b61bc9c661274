"""Reads the top of a text file to learn how it was saved."""

import bz2
import codecs
import csv
import io
import itertools
import re
import statistics
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import chardet
import clevercsv

from ..errors import InputError
from ..names import find_column, listing, matching_columns
from ..points.numbers import MISSING_WORDS
from .storage import Location

HEAD_BYTES = 1 << 20
RECORDS = 500
# In aligned columns a cell is a match of one of these: parted by any white space, or by a gap.
ALIGNED, WIDELY_ALIGNED = r'"[^"]*"|\S+', r"\S+(?: \S+)*"
LEADING_HASH = r"^#\s+"
_SEPARATORS = (",", ";", "\t", "|")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?|\d{4}-\d\d-\d\d.*")

Record = tuple[str, ...]


@dataclass(frozen=True)
class TextOptions:
    """What the user has said, which overrules what is detected."""

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str  # or a pattern for aligned cells
    names: Record
    above_data: tuple[Record, ...]  # titles, comments and the header

    @property
    def is_aligned(self) -> bool:
        return self.separator in (ALIGNED, WIDELY_ALIGNED)


@dataclass(frozen=True)
class Head:
    dialect: Dialect
    records: list[Record]  # the first rows of data
    may_break_lines: bool | None  # inside quotes; None if the file goes on unseen

    def values(self, name: str) -> list[str]:
        place = find_column(name, self.dialect.names)
        cells = (record[place].strip() for record in self.records if place < len(record))
        return [cell for cell in cells if cell.lower() not in MISSING_WORDS]


def unpacked_head(file: Location, size: int) -> bytes:
    head = file.head(max(size, HEAD_BYTES) if file.name.endswith(".bz2") else size)
    if file.name.endswith(".bz2"):
        return bz2.BZ2Decompressor().decompress(head, size)
    if not head.startswith(b"\x1f\x8b"):
        return head
    if not file.name.endswith(".gz"):
        raise InputError(f"{file} is gzipped, which Spark tells by the name. Add .gz to it.")
    return zlib.decompressobj(wbits=31).decompress(head, size)


def read_head(file: Location, wanted: Sequence[str], options: TextOptions) -> Head:
    raw = unpacked_head(file, HEAD_BYTES)
    is_whole = len(raw) < HEAD_BYTES and file.size() < HEAD_BYTES
    encoding = options.encoding or chardet.detect(raw, max_bytes=HEAD_BYTES)["encoding"]
    if not encoding:
        raise InputError(f"{file} is not text, Parquet or ORC. Name its format with --format.")
    text = raw.decode(encoding, "replace").lstrip("\ufeff").replace("\0", " ")
    lines = io.StringIO(text, newline="").readlines()[: None if is_whole else -1]
    readings = [(each, _records(lines, each)) for each in _separators(lines, options)]
    may_break_lines = any(line.count('"') % 2 for line in lines) or (False if is_whole else None)
    heads = []
    for separator, records in readings:
        if header := _find_header(file, records, wanted, options.header):
            names, first_row = header
            dialect = Dialect(
                _plain_encoding(encoding), separator, names, tuple(records[:first_row])
            )
            heads.append(Head(dialect, records[first_row:], may_break_lines))
    if not heads:
        raise _no_such_columns(file, readings[0][1], wanted)
    return next(filter(_fits_its_header, heads), heads[0])


def _plain_encoding(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return "utf-8" if name in ("ascii", "utf-8-sig") else name


def _separators(lines: list[str], options: TextOptions) -> list[str]:
    """The library's answer first. The header's names can still speak for another."""
    aligned = [ALIGNED, WIDELY_ALIGNED]
    given = options.separator
    if given:
        return aligned if given == " " else [given]
    table_lines = [line for line in lines[:60] if line.strip() and not line.startswith("#")]
    detected = _detect("".join(table_lines[-40:]))
    first = aligned if detected == " " else [detected] if detected else []
    return list(dict.fromkeys([*first, *_SEPARATORS, *aligned]))


@lru_cache(16)
def _detect(sample: str) -> str | None:
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=[*_SEPARATORS, " "]) if sample else None
    )
    return dialect.delimiter if dialect else None


def _records(lines: list[str], separator: str) -> list[Record]:
    records: Iterator[list[str]]
    if separator in (ALIGNED, WIDELY_ALIGNED):
        cells = (re.findall(separator, re.sub(LEADING_HASH, "#", line)) for line in lines)
        records = ([cell.strip('"') for cell in record] for record in cells)
    else:
        csv.field_size_limit(HEAD_BYTES)
        records = csv.reader(lines, delimiter=separator)
    filled = (tuple(record) for record in records if any(map(str.strip, record)))
    return list(itertools.islice(filled, RECORDS))


def _find_header(
    file: Location, records: list[Record], wanted: Sequence[str], has_header: bool | None
) -> tuple[Record, int] | None:
    """The columns' names, and the index of the first row of data."""
    if not records:
        return None
    first, width = _first_full_record(records)
    places = [int(name) - 1 for name in wanted if name.isdecimal() and 0 < int(name) <= width]
    if has_header is None and len(places) == len(wanted):
        cells = [cell.strip() for cell in records[first] if cell.strip()]
        if cells == list(map(str, range(len(cells)))) and len(cells) > 1:
            raise InputError(
                f"{file} begins with {listing(cells)}, which may be a header or a row. "
                "Say which with --header yes or --header no."
            )
        has_header = not all(_is_value(records[first][place]) for place in places)
    if has_header is False:
        return tuple(f"column{place + 1}" for place in range(width)), first
    if len(places) == len(wanted):
        return _names(records[first]), first + 1
    by_name = [name for name in wanted if not (name.isdecimal() and 0 < int(name) <= width)]
    found = [
        index
        for index, record in enumerate(records)
        if all(matching_columns(name, _names(record)) for name in by_name)
    ]
    # A title may happen to name the columns too, but it is narrower than the table.
    wide = [index for index in found if len(records[index]) >= width]
    return next(((_names(records[index]), index + 1) for index in wide + found), None)


def _first_full_record(records: list[Record]) -> tuple[int, int]:
    """Its index and the table's width. Spreadsheets pad a title, so only filled cells count."""
    rows = [index for index, record in enumerate(records) if not record[0].startswith("#")] or [0]
    width = max(statistics.multimode(len(records[index]) for index in rows))
    full = [index for index in rows if len(records[index]) == width]
    filled = (index for index in full if sum(map(bool, records[index])) > min(1, width - 1))
    return next(filled, full[0]), width


def _names(header: Record) -> Record:
    names = [name.strip().strip('"') for name in header]
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])  # as NumPy writes a header
    return tuple(names)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip())) or cell.strip().lower() in MISSING_WORDS


def _fits_its_header(head: Head) -> bool:
    width = len(head.dialect.names)
    if head.dialect.is_aligned:
        return all(len(record) == width for record in head.records)
    return not any(any(record[width:]) for record in head.records)


def _no_such_columns(file: Location, records: list[Record], wanted: Sequence[str]) -> InputError:
    if not records:
        return InputError(f"{file} holds no rows. Check the path.")
    first, width = _first_full_record(records)
    names = _names(records[first])
    absent = next((name for name in wanted if not matching_columns(name, names)), wanted[0])
    if all(map(_is_value, names)):
        return InputError(
            f"{file} has no header to find '{absent}' in. Name the columns by position, "
            f"from 1 to {width}, such as --columns 1,2."
        )
    return InputError(f"{file} has no column '{absent}'. Its columns are: {listing(names)}.")
