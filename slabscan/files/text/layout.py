"""Which lines of a table are rows. A line whose coordinates are values is a row, always."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from ...errors import InputError, quoted
from ...names import listing, numbered_names, unique_names
from ...points.decoders import kind_of
from ...points.missing import PADDING, is_missing
from ...points.table import SkippedLines

Record = tuple[str, ...]

RULER_CHARACTERS = "-=_+|:"
_RULER = re.compile(f"[{RULER_CHARACTERS} ]*[-=_]{{3}}[{RULER_CHARACTERS} ]*")
_INFINITY = re.compile(r"(?i)[-+]?inf(inity)?")


class Cell(Enum):
    """What stands in a coordinate's place."""

    VALUE = auto()  # a number, a time or a point
    MISSING = auto()
    ABSENT = auto()  # the line ends before it
    WORDS = auto()


@dataclass(frozen=True)
class Layout:
    names: Record
    coordinates: tuple[int, ...]  # their places
    header: int | None  # the index of its record
    first_row: int  # the index of the record at which the data begins
    above: frozenset[Record]  # the records before that, trimmed
    may_be_short: bool = True  # False if a short line may have lost a cell in its middle

    def widened(self, width: int) -> Layout:
        more = numbered_names(width)[len(self.names) :]
        return replace(self, names=tuple(unique_names([*self.names, *more])))

    def skipped(
        self, records: Iterable[tuple[int, Record]], first: int | None, file: str, separator: str
    ) -> tuple[set[int], SkippedLines]:
        """The indices of the records that are no rows, and their count.

        `first` is the index in the file of record 0, or None somewhere below the top.
        """
        indices, headers, example = set(), 0, ""
        for index, record in records:
            in_file = self.first_row if first is None else first + index
            if in_file == self.header:
                headers += 1
            elif self.is_row(record, in_file):
                if misfit := self.misfit(record):
                    raise InputError(
                        f"The line {quoted(separator.join(record))} of {file} has {misfit} cells "
                        f"than the header ({listing(self.names)}). Correct the line, or name the "
                        "separator with --separator."
                    )
                continue
            else:
                example = example or separator.join(trimmed(record))
            indices.add(index)
        return indices, SkippedLines(len(indices) - headers, headers, example)

    def is_row(self, record: Record, index: int) -> bool:
        """A row with a coordinate that cannot be read is a row too, and is refused later."""
        cells = cells_at(record, self.coordinates)
        if cells == {Cell.VALUE}:
            return True
        filled = trimmed(record)
        if index < self.first_row or not filled or filled in self.above or is_ruler(filled):
            return False
        is_alone = sum(map(bool, filled)) == 1 and len(self.names) > 1
        if filled[0].startswith("#") and not is_missing(filled[0]):
            return not (is_alone or cells & {Cell.WORDS, Cell.ABSENT})  # a comment
        is_remark = (is_alone or len(record) != len(self.names)) and begins_with_words(filled)
        return not (is_remark and Cell.WORDS in cells and Cell.VALUE not in cells)

    def misfit(self, record: Record) -> str | None:
        """Whether a row has "more" or "fewer" cells than it may."""
        if self.header is None:
            return None
        if len(trimmed(record)) > len(self.names):
            return "more"
        if len(record) >= len(self.names) or self.may_be_short:
            return None
        return "fewer"


def cells_at(record: Record, places: Iterable[int]) -> set[Cell]:
    return {cell_of(record[place]) if place < len(record) else Cell.ABSENT for place in places}


def cell_of(text: str) -> Cell:
    if kind_of(text.strip(PADDING)):
        return Cell.VALUE
    return Cell.MISSING if is_missing(text) else Cell.WORDS


def trimmed(record: Record) -> Record:
    """Without padding, and without the empty cells that a spreadsheet adds to a short line."""
    cells = [cell.strip(PADDING) for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def is_ruler(record: Record) -> bool:
    """Two dashes are needed in some cell, since one alone is a missing value."""
    return bool(_RULER.fullmatch("".join(record))) and any(len(cell) > 1 for cell in record)


def begins_with_words(record: Record) -> bool:
    """And not with a number, however badly spelt."""
    first = next(filter(None, record), "")
    return not (re.match(r"[-+.\u2212]*\d", first) or _INFINITY.fullmatch(first))
