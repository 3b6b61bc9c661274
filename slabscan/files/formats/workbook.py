"""Excel and OpenDocument workbooks, through calamine. A sheet's lines are judged as text's are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum

from ...errors import InputError
from ...names import listing, matching_columns
from ...points.missing import is_missing
from ...points.table import SkippedLines
from ..text.header import HEAD_RECORDS, find_layout, no_layout
from ..text.layout import Layout, Record
from .reader import Contents, FilePart, FileReader, Selection

_Sheet = list[list[Any]]
_LARGEST_EXACT_WHOLE = 2**53


@dataclass(frozen=True)
class SheetReader(FileReader):
    sheet: str
    layout: Layout

    def read(self, part: FilePart) -> Contents:
        with part.path.open("rb") as file:
            cells = _cells(CalamineWorkbook.from_filelike(file), self.sheet)
        yield from _rows(cells, self.layout, self.name)


def describe(path: Path, name: str, selection: Selection) -> SheetReader:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    chosen = sheets
    if selection.layer is not None:
        chosen = [sheets[place] for place in matching_columns(selection.layer, sheets)]
    found = dict(_layouts(workbook, chosen, name, selection))
    if len(found) != 1:
        problem = f"has those columns in {len(found)} sheets" if chosen else "has no such sheet"
        raise InputError(
            f"{name} {problem}. Name one with --sheet: {listing(list(found) or sheets)}."
        )
    ((sheet, (layout, cells)),) = found.items()
    return SheetReader(name, _rows(cells, layout, name)[0].schema, sheet, layout)


def _layouts(
    workbook: CalamineWorkbook, sheets: list[str], name: str, selection: Selection
) -> Iterator[tuple[str, tuple[Layout, _Sheet]]]:
    for sheet in sheets:
        cells = _cells(workbook, sheet)
        records = list(map(_as_record, cells[:HEAD_RECORDS]))
        if layout := find_layout(records, selection, name):
            yield sheet, (layout.widened(len(cells[0])), cells)
        elif len(sheets) == 1:
            raise no_layout(f"Sheet '{sheet}' of {name}", records, selection)


def _cells(workbook: CalamineWorkbook, sheet: str) -> _Sheet:
    """Column A is position 1, even if it is empty."""
    found = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
    return found.to_python(skip_empty_area=False)


def _rows(cells: _Sheet, layout: Layout, name: str) -> tuple[pa.RecordBatch, SkippedLines]:
    skipped, count = layout.skipped(enumerate(map(_as_record, cells)), 0, name, " ")
    rows = [row for index, row in enumerate(cells) if index not in skipped]
    columns = [_typed([row[place] for row in rows]) for place in range(len(layout.names))]
    return pa.record_batch(columns, list(layout.names)), count


def _as_record(row: list[Any]) -> Record:
    return tuple(map(_as_text, row))


def _as_text(cell: Any) -> str:
    return str(int(cell) if _is_whole(cell) else cell)


def _is_whole(cell: Any) -> bool:
    """A workbook stores every number as a double."""
    return isinstance(cell, float) and cell.is_integer() and abs(cell) <= _LARGEST_EXACT_WHOLE


def _typed(cells: list[Any]) -> pa.Array:
    """A column of mixed types becomes text. Calamine gives an empty cell as an empty string."""
    values = [None if isinstance(cell, str) and is_missing(cell) else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if kinds == {date, datetime}:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        kinds = {datetime}
    if kinds == {int, float} or kinds == {float}:
        is_whole = all(_is_whole(value) for value in values if isinstance(value, float))
        return pa.array(values, pa.float64()).cast(pa.int64() if is_whole else pa.float64())
    if len(kinds) == 1 and kinds <= {int, bool, date, datetime, time}:
        with suppress(pa.ArrowException):
            return pa.array(values)
    return pa.array([_as_text(cell) or None for cell in cells], pa.string())
