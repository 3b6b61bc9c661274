"""Reads the top of a text file to learn how it was saved."""

import codecs
import re
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import chardet

from ...errors import InputError
from ...points.missing import PADDING, is_missing
from ..detection import unpacked_head
from ..formats.reader import Selection
from ..storage import Location
from .header import HEAD_RECORDS, find_layout, fit, no_layout, usual_width
from .layout import Layout, Record
from .splitters import Splitter, splitters_for

_HEAD_BYTES = 1 << 20
_COLOUR_CODE = re.compile(rb"\x1b\[[\d;]*[mK]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class TextOptions:
    """What the user has said, which overrules what is detected."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None


class Head(NamedTuple):
    encoding: str
    splitter: Splitter
    layout: Layout
    rows: list[Record]  # the first ones
    can_split: bool  # whether the byte 10 always ends a line, and every line ends with it

    @property
    def width(self) -> int:
        return usual_width(self.rows)

    def values(self, place: int, most: int) -> list[str]:
        cells = (row[place].strip(PADDING) for row in self.rows if place < len(row))
        return list(islice((cell for cell in cells if not is_missing(cell)), most))


def read_head(file: Location, selection: Selection, options: TextOptions) -> Head:
    """The separator is the one under which most lines are rows."""
    raw = unpacked_head(file, _HEAD_BYTES)
    encoding = _encoding(file, raw, options.encoding)
    lines = _LINE.findall(raw.decode(encoding, "replace").removeprefix("\ufeff"))
    is_whole = len(raw) < _HEAD_BYTES and file.size() < _HEAD_BYTES
    text = "".join(lines[: None if is_whole else -1][:HEAD_RECORDS])
    readings = [(each, each.records(text)[0]) for each in splitters_for(text, options.separator)]
    found = [
        (splitter, layout, records)
        for splitter, records in readings
        if (layout := find_layout(records, selection, str(file), splitter.can_slip))
    ]
    if not found:
        records = next((each for _, each in readings if usual_width(each) > 1), readings[0][1])
        raise no_layout(str(file), records, selection)
    splitter, layout, records = max(found, key=lambda each: fit(each[1], each[2]))
    can_split = "\n".encode(encoding) == b"\n" and ("\n" in text or "\r" not in text)
    return Head(encoding, splitter, layout, records[layout.first_row :], can_split)


def _encoding(file: Location, raw: bytes, given: str | None) -> str:
    # chardet takes colour codes for a sign of binary data.
    found = given or chardet.detect(_COLOUR_CODE.sub(b"", raw), max_bytes=_HEAD_BYTES)["encoding"]
    if not found:
        raise InputError(
            f"{file} is neither text nor in a format that slabscan reads. Save it as Parquet or "
            "CSV, or name its Spark source with --format."
        )
    name = codecs.lookup(found).name
    return "utf-8" if name in ("ascii", "utf-8-sig") else name
