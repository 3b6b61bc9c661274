"""The ways in which a line is split into cells."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .layout import Record

LONGEST_CELL = 16 << 20
# Put after the text, to see whether an open quote swallows it.
_END = "\x03"
_LEADING_HASH = re.compile(r"^#\s+")


class Cells(NamedTuple):
    """Some records, by column."""

    columns: list[pa.Array]  # null beyond a record's end
    rest: str = ""  # the last record, if its quote is still open

    @classmethod
    def of(cls, records: Sequence[Record], rest: str = "") -> Cells:
        return cls(_columns(pa.array(records, pa.list_(pa.string()))), rest)


class Splitter(ABC):
    separator = " "  # to show a record with
    can_slip = False  # whether an empty cell lets the later ones move to the left

    @abstractmethod
    def records(self, text: str) -> tuple[list[Record], str]:
        """Also the last record's text, if its quote is still open."""

    def cells(self, text: str, width: int) -> Cells:
        """`width` is the number of cells that most lines have."""
        return Cells.of(*self.records(text))


@dataclass(frozen=True)
class Delimited(Splitter):
    separator: str

    def records(self, text: str) -> tuple[list[Record], str]:
        csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_CELL))
        lines = _lines(text)
        reader = csv.reader([*lines, _END], delimiter=self.separator)
        records, ends = zip(*((tuple(record), reader.line_num) for record in reader), strict=True)
        return list(records[:-1]), "".join(lines[ends[-2] if len(ends) > 1 else 0 :])

    def cells(self, text: str, width: int) -> Cells:
        """Arrow is ten times as fast, but only takes lines of one width."""
        names = list(map(str, range(width)))
        ending = "" if text.endswith(("\n", "\r")) else "\n"
        data = f"{text}{ending}{_END}{self.separator * (width - 1)}\n".encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, ignore_empty_lines=False, newlines_in_values=True
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except ValueError:
            return super().cells(text, width)
        if table[0][-1].as_py() != _END:
            return super().cells(text, width)
        return Cells([column.combine_chunks()[:-1] for column in table.columns])


class AtSpaces(Splitter):
    """Any white space parts two cells, unless it is in quotes."""

    can_slip = True

    def records(self, text: str) -> tuple[list[Record], str]:
        return [self._record(line) for line in _lines(text)], ""

    def cells(self, text: str, width: int) -> Cells:
        if '"' in text or "#" in text:
            return super().cells(text, width)
        lines = pc.ascii_trim_whitespace(pa.array(_lines(text), pa.string()))
        return Cells(_columns(pc.ascii_split_whitespace(lines)))

    def _record(self, line: str) -> Record:
        cells = re.findall(r'"([^"]*)"|(\S+)', _LEADING_HASH.sub("#", line), re.ASCII)
        return tuple(in_quotes or bare for in_quotes, bare in cells)


class AtGaps(Splitter):
    """A cell may hold single spaces."""

    can_slip = True

    def records(self, text: str) -> tuple[list[Record], str]:
        lines = (_LEADING_HASH.sub("#", line) for line in _lines(text))
        return [tuple(re.findall(r"\S+(?: \S+)*", line, re.ASCII)) for line in lines], ""


@dataclass(frozen=True)
class FixedWidth(Splitter):
    starts: tuple[int, ...]  # of the columns after the first

    def records(self, text: str) -> tuple[list[Record], str]:
        return [self._record(line.rstrip()) for line in _lines(text)], ""

    def _record(self, line: str) -> Record:
        """A cut inside a word moves to its beginning, since a long number grows leftwards."""
        cuts = [0]
        for start in self.starts:
            while cuts[-1] < start < len(line) and not (
                line[start - 1].isspace() or line[start].isspace()
            ):
                start -= 1
            cuts.append(start)
        return tuple(line[start:stop].strip() for start, stop in pairwise([*cuts, len(line)]))


def splitters_for(text: str, separator: str | None) -> Iterator[Splitter]:
    """Those that may suit the text. Of two that suit it equally, the earlier is the likelier."""
    if separator not in (None, " "):
        yield Delimited(separator)
        return
    if separator is None:
        yield from (Delimited(each) for each in "\t;|," if each in text)
    yield AtSpaces()
    yield AtGaps()
    if starts := _column_starts(text.splitlines()):
        yield FixedWidth(starts)
    if separator is None and "," not in text:
        yield Delimited(",")  # for a single column


def _column_starts(lines: list[str]) -> tuple[int, ...]:
    """As a line of dashes shows them, or else the places that are blank in the last lines."""
    ruler = next((line for line in lines if re.fullmatch(r" *[-=]+( +[-=]+)+ *", line)), None)
    if ruler:
        return tuple(run.start() for run in re.finditer(r"[-=]+", ruler))[1:]
    table = [line for line in lines if re.search(r"\S  +\S", line) and not line.startswith("#")]
    is_filled = np.zeros(max(map(len, table), default=0), np.bool_)
    for line in table:
        is_filled[: len(line)] |= np.array(list(line)) != " "
    outline = "".join(np.where(is_filled, "x", " "))
    return tuple(gap.end() for gap in re.finditer(r"(?<=x)  +", outline))


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _columns(records: pa.ListArray) -> list[pa.Array]:
    offsets = records.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    return [
        records.values.take(pa.array(starts + place, mask=lengths <= place))
        for place in range(lengths.max(initial=1))
    ]
