"""Finds the header and the first row among a table's first records."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...errors import InputError
from ...names import listing, no_such_column, numbered_names, references, unique_names
from ..formats.reader import Selection
from .layout import Cell, Layout, Record, begins_with_words, cell_of, cells_at, is_ruler, trimmed

HEAD_RECORDS = 500
# Of a wide table's coordinates, these are enough to tell a row from a title.
_TELLING_COORDINATES = 8
_MOST_HEADERS = 4
_BY_POSITION = re.compile(r"[\d\s*:.-]+|\d+\.[xyzXYZ]")


class Fit(NamedTuple):
    """How well a layout explains some records. The greater is the better."""

    has_whole_point: bool
    good_rows: int
    rows_of_full_width: int
    has_columns: bool


def find_layout(
    records: Sequence[Record], selection: Selection, file: str, can_slip: bool = False
) -> Layout | None:
    """None if the columns are not there. `can_slip` is the splitter's."""
    places = _positions(records, selection)
    if places is not None:
        layouts = [_by_position(records, places, selection.has_header, file, can_slip)]
    elif selection.has_header is False:
        return None
    else:
        layouts = list(_by_name(records, selection, can_slip))
    # A title may happen to name the columns too. Of equals, the last is nearest to the rows.
    return max(reversed(layouts), key=lambda layout: fit(layout, records), default=None)


def fit(layout: Layout, records: Sequence[Record]) -> Fit:
    telling, has_whole_point, good = layout.coordinates[:_TELLING_COORDINATES], False, []
    for record in records[layout.first_row :]:
        cells = cells_at(record, telling)
        if cells <= {Cell.VALUE, Cell.MISSING} and not layout.misfit(record):
            has_whole_point |= Cell.MISSING not in cells
            good.append(record)
    width = len(layout.names)
    full = sum(len(record) >= width for record in good)
    return Fit(has_whole_point, len(good), full, width > 1)


def no_layout(owner: str, records: Sequence[Record], selection: Selection) -> InputError:
    width = usual_width(records)
    filled = (trimmed(record) for record in records if len(record) >= width)
    full = next((each for each in filled if sum(map(bool, each)) >= min(2, width)), None)
    if full is None:
        return InputError(f"{owner} holds no rows. Check the path.")
    names, wanted = _names(full), (*selection.coordinates, *selection.other_columns)
    absent = next((name for name in wanted if not references(name, names)), wanted[0])
    if selection.has_header is False or Cell.WORDS not in map(cell_of, names):
        return InputError(
            f"{owner} has no header to find '{absent}' in. Name the columns by position, "
            f"from 1 to {width}, such as --columns 1,2."
        )
    if any("\x1b[" in name for name in names):
        return InputError(f"{owner} has a terminal's colour codes in its header. Save it without.")
    return no_such_column(absent, names, owner)


def usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(each) for each in records if any(each) and not each[0].startswith("#"))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _positions(records: Sequence[Record], selection: Selection) -> list[int] | None:
    """The places of the coordinates, if the columns can be found without a header."""
    wanted = (*selection.coordinates, *selection.other_columns)
    if selection.has_header is not False and not all(map(_BY_POSITION.fullmatch, wanted)):
        return None
    for width in (usual_width(records), max(map(len, records), default=0)):
        if (places := _places(numbered_names(width), selection)) is not None:
            return places
    return None


def _places(names: Sequence[str], selection: Selection) -> list[int] | None:
    if not all(
        references(name, names) for name in (*selection.coordinates, *selection.other_columns)
    ):
        return None
    found = (each.place for name in selection.coordinates for each in references(name, names))
    return list(dict.fromkeys(found))


def _by_name(records: Sequence[Record], selection: Selection, can_slip: bool) -> Iterator[Layout]:
    """A layout for each record above the rows that names the columns."""
    found: list[Layout] = []
    for index, record in enumerate(records):
        if found and (_is_point(record, found[0].coordinates) or len(found) == _MOST_HEADERS):
            return
        if any(record) and (places := _places(_names(record), selection)) is not None:
            found.append(_layout(records, places, index, index + 1, can_slip))
            yield found[-1]


def _by_position(
    records: Sequence[Record], places: list[int], has_header: bool | None, file: str, can_slip: bool
) -> Layout:
    first = next((n for n, each in enumerate(records) if _is_point(each, places)), None)
    if first is None:
        first = next((n for n, each in enumerate(records) if len(each) > max(places)), 0)
        is_header = has_header is not False and Cell.WORDS in cells_at(records[first], places)
        return _layout(records, places, first if is_header else None, first + is_header, can_slip)
    width = len(trimmed(records[first]))
    header = None
    for index in reversed(range(first)):
        record, cells = trimmed(records[index]), cells_at(records[index], places)
        if not record or is_ruler(record):
            continue
        if _is_incomplete_row(record, cells, width, can_slip):
            first = index
            continue
        is_wide_enough = len(record) == width if can_slip else len(records[index]) >= width
        if has_header is not False and is_wide_enough and _is_words(record, cells):
            header = index
        break
    if header is None and has_header:
        return _layout(records, places, first, first + 1, can_slip)
    if header is None and has_header is None:
        _refuse_numbered_header(trimmed(records[first]), file)
    return _layout(records, places, header, first if header is None else header + 1, can_slip)


def _is_point(record: Record, places: Sequence[int]) -> bool:
    return cells_at(record, places[:_TELLING_COORDINATES]) == {Cell.VALUE}


def _is_incomplete_row(record: Record, cells: set[Cell], width: int, can_slip: bool) -> bool:
    if record[0].startswith("#") and cell_of(record[0]) == Cell.WORDS:
        return False
    if Cell.WORDS in cells:
        return Cell.VALUE in cells and len(record) == width
    is_title = sum(map(bool, record)) == 1 and cell_of(next(filter(None, record))) == Cell.WORDS
    return not is_title and (Cell.ABSENT not in cells or (Cell.VALUE in cells and not can_slip))


def _is_words(record: Record, cells: set[Cell]) -> bool:
    """A padded title is no header."""
    is_title = sum(map(bool, record)) == 1 and Cell.MISSING in cells
    return Cell.WORDS in cells and Cell.VALUE not in cells and not is_title


def _refuse_numbered_header(record: Record, file: str) -> None:
    """pandas writes such a header for columns without names."""
    cells = [cell for cell in record if cell]
    if len(cells) > 1 and cells == list(map(str, range(len(cells)))):
        raise InputError(
            f"{file} begins with {listing(cells)}, which may be a header or a row. "
            "Say which with --header yes or --header no."
        )


def _layout(
    records: Sequence[Record], places: list[int], header: int | None, first: int, can_slip: bool
) -> Layout:
    first += _lines_of_units(records[first:], places) if header is not None else 0
    rows = [record for record in records[first:] if Cell.VALUE in cells_at(record, places[:1])]
    filled = max((len(trimmed(record)) for record in rows), default=0)
    if header is None:
        names = list(numbered_names(max(filled, max(places) + 1)))
    else:
        # Without the empty columns that a trailing separator leaves.
        width = max(len(trimmed(records[header])), filled, max(places, default=0) + 1)
        given = _names(records[header])[:width]
        names = [name or other for name, other in zip(given, numbered_names(width), strict=False)]
    # A cell that slips into the last coordinate's place shows, unless the next column has values.
    beyond = max(places, default=-1) + 1
    may_be_short = not can_slip or (
        any(len(record) > beyond for record in rows)
        and not any(Cell.VALUE in cells_at(record, [beyond]) for record in rows)
    )
    above = frozenset(map(trimmed, records[:first]))
    return Layout(
        tuple(unique_names(names, places)), tuple(places), header, first, above, may_be_short
    )


def _lines_of_units(records: Sequence[Record], places: list[int]) -> int:
    """How many records lie above the first row, if one of them gives the units and none a value."""
    filled = [n for n, record in enumerate(records) if trimmed(record) and not is_ruler(record)]
    if len(filled) < 2 or not places or not _is_point(records[filled[1]], places):
        return 0
    units = trimmed(records[filled[0]])
    is_units = cells_at(units, places) == {Cell.WORDS} and all(
        begins_with_words((c,)) for c in units
    )
    return filled[1] if is_units else 0


def _names(header: Record) -> Record:
    names = [name.strip().strip('"') for name in trimmed(header)]
    names += [""] * (len(header) - len(names))
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])  # as NumPy writes a header
    return tuple(names)
