"""Which lines of a text file become rows, without Spark."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slabscan.errors import InputError
from slabscan.files.converter import Converter, better_readers
from slabscan.files.formats.reader import FilePart, Selection
from slabscan.files.storage import locate
from slabscan.files.text.head import TextOptions
from slabscan.files.text.reader import MAX_COLUMNS, text_readers
from slabscan.files.text.splitters import AtSpaces, Cells, Delimited
from slabscan.points.table import SkippedLines
from slabscan.settings import Spelling

from .saved_tables import NUMBERS, saved_tables


def read(content, coordinates=("x", "y")):
    """The rows as text, and the lines that were skipped."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "in.txt")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        files, selection = [locate(str(path), None)], Selection(coordinates=coordinates)
        (reader,), _ = text_readers(files, selection, TextOptions(), Spelling(), as_text=True)
        while True:
            parts = (FilePart(0, path, span.start if span else 0, span) for span in reader.spans())
            reports = Converter((reader,), ({},), reader.schema).to_parquet(path.parent, parts)
            if not (better := better_readers(reports)):
                rows = pq.read_table(*path.parent.glob("*.parquet"))
                return rows, SkippedLines.sum(report.skipped for report in reports)
            reader = better[0]


def cells_of(rows):
    return [[cell or "" for cell in row.values()] for row in rows.to_pylist()]


@settings(max_examples=400)
@given(saved_tables(), st.sampled_from([7, 40, 1 << 20]), st.sampled_from([30, 1 << 20]))
def test_every_line_is_a_row_or_is_counted(table, batch_bytes, part_bytes):
    with (
        patch("slabscan.files.text.blocks.BATCH_BYTES", batch_bytes),
        patch("slabscan.files.text.reader.PART_BYTES", part_bytes),
    ):
        rows, skipped = read(table.content, table.coordinates)
    assert len(rows) + skipped.lines + skipped.headers == table.lines
    width = len(table.points[0])
    points = [row for row in cells_of(rows) if all(row[n] in NUMBERS for n in table.places)]
    padded = [row + [""] * (width - len(row)) for row in points]
    assert [row[:width] for row in padded] == table.points


def test_a_row_that_begins_like_a_comment():
    rows, skipped = read("id,note,x,y,remark\n#2,,1,1.5,\n# a comment\n3,,2,2,\n")
    assert cells_of(rows) == [["#2", "", "1", "1.5", ""], ["3", "", "2", "2", ""]]
    assert skipped == SkippedLines(lines=1, headers=1, first="# a comment")


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("short", [40, 600])
def test_short_rows_above_longer_ones(separator, short):
    rows, skipped = read(("1,2\n" * short + "3,4,5\n" * 60).replace(",", separator), ("1", "2"))
    assert cells_of(rows) == [["1", "2", ""]] * short + [["3", "4", "5"]] * 60
    assert skipped == SkippedLines()


def test_fixed_width_with_a_ruler_and_spaces_in_names():
    rows, skipped = read(
        "station name    east m  north m\n"
        "------------- -------- --------\n"
        "King's Cross       1.5      2.5\n"
        "                  10.0     20.0\n"
        "Elephant and C 12345.0      3.0\n",
        ("east m", "north m"),
    )
    assert rows.column_names == ["station name", "east m", "north m"]
    assert cells_of(rows) == [
        ["King's Cross", "1.5", "2.5"],
        ["", "10.0", "20.0"],
        ["Elephant and C", "12345.0", "3.0"],
    ]
    assert skipped.lines == 1


def test_a_line_of_units_is_skipped_and_shown():
    rows, skipped = read("name,x,y\n,km,km\na,1,2\n")
    assert (cells_of(rows), skipped.first) == ([["a", "1", "2"]], ",km,km")


def test_too_many_cells_are_refused():
    with pytest.raises(InputError, match="one point to a line"):
        read(",".join(["1.5"] * (MAX_COLUMNS + 1)) + "\n", ("1", "2"))


def as_records(cells):
    records = zip(*(column.to_pylist() for column in cells.columns), strict=True)
    trimmed = [[cell or "" for cell in record] for record in records]
    for record in trimmed:
        while record and not record[-1]:
            record.pop()
    return trimmed, cells.rest


@given(
    st.lists(st.sampled_from(["a,b\n", '"a","b"\r\n', *'a ,"\n', "\r\n", "é", '""']), min_size=1),
    st.integers(1, 3),
)
def test_arrow_splits_delimited_text_as_the_csv_module_does(pieces, width):
    splitter, text = Delimited(","), "".join(pieces)
    assert as_records(splitter.cells(text, width)) == as_records(Cells.of(*splitter.records(text)))


@given(st.text("a1 \t\né\u00a0", min_size=1))
def test_arrow_splits_at_spaces_as_the_pattern_does(text):
    splitter = AtSpaces()
    assert as_records(splitter.cells(text, 2)) == as_records(Cells.of(*splitter.records(text)))
