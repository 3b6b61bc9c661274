"""Generated tables, saved as text in the ways that people save them."""

import csv
import io
from typing import NamedTuple

from hypothesis import strategies as st

NUMBERS = ["0", "7", "-3", "12.5", "-0.25", "1e3", "+4", "100000.75"]
MISSING = ["NA", "null", "-", ""]
WORDS = ["a", "#2", "# note", "Total", "x", "---", "Zürich", "007", "NA", "12", "=1+1"]
NEEDING_QUOTES = ["", "a b", "a,b", "a;b", 'say "hi"', "two\nlines", "tab\there", "1,2\n3,4"]
TITLES = ["Stations", "Stations of 2026", "# made by hand", "Exported on 10 Mar 2026", ""]
BETWEEN_ROWS = ["", "", "# a comment", "------", "The first of two parts ends here"]


class SavedTable(NamedTuple):
    content: bytes
    lines: int  # a quoted line end does not count
    coordinates: tuple[str, ...]  # as the user would name them
    points: list[list[str]]  # the cells of each row that has all its coordinates
    places: tuple[int, int]  # of the coordinates


@st.composite
def saved_tables(draw):
    separator = draw(st.sampled_from([",", ";", "\t", "|", " ", "   "]))
    is_aligned = separator.isspace() and separator != "\t"
    names = draw(st.permutations(["x", "y", *["id", "note", "remark"][: draw(st.integers(0, 3))]]))
    places = names.index("x"), names.index("y")
    rows = draw(_rows(names, is_aligned))
    points = [row for row in rows if all(row[place] in NUMBERS for place in places)]
    has_header = draw(st.booleans())

    header = [_line(names, separator)] * has_header
    lines = [*draw(st.lists(st.sampled_from(TITLES), max_size=2)), *header]
    for row in rows:
        lines.append(_line(row, separator))
        if draw(st.integers(0, 5)) == 5:
            lines.append(draw(st.sampled_from(BETWEEN_ROWS + header)))

    ending = draw(st.sampled_from(["\n", "\r\n"]))
    text = ending.join(lines) + ending * (draw(st.booleans()) or not lines[-1])
    content = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    coordinates = ("x", "y") if has_header else tuple(str(place + 1) for place in places)
    return SavedTable(content, len(lines), coordinates, points, places)


@st.composite
def _rows(draw, names, is_aligned):
    """The first three have all their coordinates, which shows how the file was saved."""
    words = [word for word in WORDS if " " not in word] if is_aligned else WORDS + NEEDING_QUOTES
    rows = []
    for index in range(draw(st.integers(3, 12))):
        numbers = NUMBERS + (MISSING[:-1] if is_aligned else MISSING) * (index > 2)
        rows.append([draw(st.sampled_from(numbers if n in "xy" else words)) for n in names])
    return rows


def _line(cells, separator):
    if separator.startswith(" "):
        return separator.join(cells)
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
