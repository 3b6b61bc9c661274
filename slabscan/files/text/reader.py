"""Reads text files as tables of strings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, quoted
from ...points.decoders import NUMBERS, SHAPES, kind_of_column
from ...points.geometry import are_shapes
from ...points.missing import PADDING, are_missing
from ...points.text_numbers import NumberText, decimal_mark
from ...points.text_times import are_times
from ...settings import Spelling
from ..formats.reader import (
    PART_BYTES,
    Contents,
    FilePart,
    FileReader,
    ReadAgain,
    Selection,
    ranges,
)
from ..storage import Location
from .blocks import text_blocks
from .head import TextOptions, read_head
from .layout import RULER_CHARACTERS, Layout, Record
from .splitters import LONGEST_CELL, Cells, Splitter

MAX_COLUMNS = 20_000
_TELLING_VALUES = 20_000


@dataclass(frozen=True)
class TextReader(FileReader):
    encoding: str
    splitter: Splitter
    layout: Layout
    usual_width: int
    size: int  # in bytes
    can_split: bool
    kinds: tuple[str, ...] = ()  # of the coordinates
    mark: str | None = None  # of their decimals

    def spans(self) -> Sequence[range | None]:
        is_packed = self.name.endswith((".gz", ".bz2"))
        return ranges(self.size, PART_BYTES) if self.can_split and not is_packed else [None]

    def read(self, part: FilePart) -> Contents:
        first, rest = 0 if part.start == 0 else None, ""
        try:
            for block in text_blocks(part, self.encoding):
                cells = self.splitter.cells(rest + block, self.usual_width)
                yield from self._rows(cells, first)
                first, rest = None if first is None else first + len(cells.columns[0]), cells.rest
                if len(rest) > LONGEST_CELL:
                    break
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self.encoding} text throughout ({_undecoded(error)}). "
                "Name its encoding with --encoding, such as cp1252."
            ) from None
        if rest and self.can_split:
            raise ReadAgain(replace(self, can_split=False))  # the next part may close the quote
        if rest:
            raise InputError(
                f"The line {quoted(rest.splitlines()[0])} of {self.name} opens a quote that never "
                "closes. Close it, or double it."
            )

    def with_types(self, kinds: Iterable[str], mark: str | None, as_text: bool) -> TextReader:
        """Coordinates that are numbers become doubles, unless all is to stay `as_text`."""
        kinds, schema = tuple(kinds), _text_schema(self.layout)
        pairs = zip(self.layout.coordinates, kinds, strict=True)
        numbers = set() if as_text else {place for place, kind in pairs if kind == NUMBERS}
        fields = (f.with_type(pa.float64()) if n in numbers else f for n, f in enumerate(schema))
        return replace(self, schema=pa.schema(fields), kinds=kinds, mark=mark)

    def _rows(self, cells: Cells, first: int | None) -> Contents:
        width, count = len(self.layout.names), len(cells.columns[0])
        columns = cells.columns + [pa.nulls(count, pa.string())] * (width - len(cells.columns))
        pairs = zip(self.layout.coordinates, self.kinds, strict=True)
        values = {place: self._values(columns[place], kind) for place, kind in pairs}
        doubtful = self._doubtful(columns, values, first)
        records = zip(doubtful.tolist(), _records(columns, doubtful), strict=True)
        indices, skipped = self.layout.skipped(records, first, self.name, self.splitter.separator)
        is_row = pa.array(np.isin(np.arange(count), list(indices), invert=True))
        self._check_width(columns, is_row)
        arrays = []
        for place, field in enumerate(self.schema):
            texts = columns[place].filter(is_row) if indices else columns[place]
            if field.type == pa.string():
                arrays.append(_empty_as_null(texts))
                continue
            numbers = values[place].filter(is_row) if indices else values[place]
            if numbers.null_count:
                NumberText(field.name, self.mark).decode(texts.filter(numbers.is_null()))
            arrays.append(numbers)
        yield pa.record_batch(arrays, schema=self.schema)
        yield skipped

    def _values(self, texts: pa.Array, kind: str) -> pa.Array:
        """Null where a cell is no value of its column's kind."""
        if kind == NUMBERS:
            return NumberText("", self.mark).parse(texts)
        return pc.if_else(are_shapes(texts) if kind == SHAPES else are_times(texts), True, None)

    def _doubtful(
        self, columns: list[pa.Array], values: dict[int, pa.Array], first: int | None
    ) -> np.ndarray:
        """The records that the layout must judge one by one. All others are surely good rows."""
        layout, width = self.layout, len(self.layout.names)
        doubts = [pc.not_equal(column, "") for column in columns[width:]]
        if not layout.may_be_short:
            doubts.append(columns[width - 1].is_null())
        gaps = {place: each.is_null() for place, each in values.items() if each.null_count}
        doubts += [pc.and_not(gap, are_missing(columns[place])) for place, gap in gaps.items()]
        if gaps or not values:
            lacks_value = reduce(pc.or_, gaps.values()) if gaps else True
            doubts.append(pc.and_(lacks_value, self._may_begin_other_line(columns[0])))
        is_doubtful = np.zeros(len(columns[0]), np.bool_)
        for doubt in doubts:
            is_doubtful |= np.asarray(doubt.fill_null(False))
        if first is not None:
            is_doubtful[: max(0, layout.first_row - first)] = True
        return np.flatnonzero(is_doubtful)

    def _may_begin_other_line(self, cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim(cells.fill_null(""), PADDING)
        beginnings = pa.array([record[0] for record in self.layout.above if record], pa.string())
        is_marked = pc.match_substring_regex(cells, f"^(#|[{RULER_CHARACTERS} ]*$)")
        return pc.or_(is_marked, pc.is_in(cells, beginnings))

    def _check_width(self, columns: list[pa.Array], is_row: pa.Array) -> None:
        """Without a header, a table is as wide as its longest row."""
        for place in reversed(range(len(self.layout.names), len(columns))):
            cells = pc.utf8_trim(columns[place].filter(is_row), PADDING)
            if pc.any(pc.not_equal(cells, "")).as_py():
                layout = self.layout.widened(_checked_width(place + 1, self.name))
                more = list(_text_schema(layout))[len(self.schema) :]
                raise ReadAgain(
                    replace(self, layout=layout, schema=pa.schema([*self.schema, *more]))
                )


def text_readers(
    files: Sequence[Location],
    selection: Selection,
    options: TextOptions,
    spelling: Spelling,
    as_text: bool,
) -> tuple[list[TextReader], str | None]:
    """A reader for each file, by its own header, and the decimal mark of them all."""
    readers, values = [], defaultdict[str, list[str]](list)
    for file in files:
        head = read_head(file, selection, options)
        layout = head.layout
        _checked_width(len(layout.names), str(file))
        most = max(1, _TELLING_VALUES // len(files) // max(1, len(layout.coordinates)))
        for place in layout.coordinates:
            values[layout.names[place].casefold()] += head.values(place, most)
        schema, size = _text_schema(layout), file.size()
        readers.append(
            TextReader(
                str(file),
                schema,
                head.encoding,
                head.splitter,
                layout,
                head.width,
                size,
                head.can_split,
            )
        )
    kinds = {name: kind_of_column(texts, spelling.date_format) for name, texts in values.items()}
    numbers = (text for name, texts in values.items() if kinds[name] == NUMBERS for text in texts)
    mark = spelling.decimal_mark or decimal_mark(numbers)

    def typed(reader: TextReader) -> TextReader:
        names = (reader.layout.names[place].casefold() for place in reader.layout.coordinates)
        return reader.with_types((kinds[name] for name in names), mark, as_text)

    return list(map(typed, readers)), mark


def _text_schema(layout: Layout) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in layout.names)


def _checked_width(width: int, file: str) -> int:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{file} has {width:,} cells in a line, and the limit is {MAX_COLUMNS:,}. "
            "Save it with one point to a line."
        )
    return width


def _records(columns: list[pa.Array], indices: np.ndarray) -> Iterable[Record]:
    chosen = pa.array(indices)
    for cells in zip(*(column.take(chosen).to_pylist() for column in columns), strict=True):
        yield tuple(cell for cell in cells if cell is not None)


def _empty_as_null(texts: pa.Array) -> pa.Array:
    is_empty = pc.equal(texts, "")
    return pc.if_else(is_empty, None, texts) if is_empty.true_count else texts


def _undecoded(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    around = error.object[max(0, error.start - 20) : error.end + 10]
    return f"see {quoted(around.decode(error.encoding, 'replace'))}"
