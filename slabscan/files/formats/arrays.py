"""Tables that are arrays: NumPy's .npy files, and JSON arrays of arrays."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...errors import InputError
from ...names import numbered_names
from .reader import BATCH_BYTES, PART_BYTES, Contents, FilePart, FileReader, Selection, ranges


@dataclass(frozen=True)
class NpyReader(FileReader):
    rows: int
    row_bytes: int

    def spans(self) -> list[range]:
        return ranges(self.rows, PART_BYTES // self.row_bytes)

    def read(self, part: FilePart) -> Contents:
        rows = _mapped(part.path)
        rows = rows if part.span is None else rows[part.span.start : part.span.stop]
        for batch in ranges(len(rows), BATCH_BYTES // self.row_bytes):
            yield _as_batch(rows[batch.start : batch.stop])


@dataclass(frozen=True)
class JsonRowsReader(FileReader):
    def read(self, part: FilePart) -> Contents:
        yield _json_rows(part.path)


def describe_npy(path: Path, name: str, selection: Selection) -> NpyReader:
    try:
        rows = _mapped(path)
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise InputError(
            f"{name} holds pickled Python objects, which are unsafe to load. "
            "Save it as numbers, with array.astype(float)."
        ) from None
    if rows.ndim not in ((1,) if rows.dtype.names else (1, 2)):
        raise InputError(
            f"{name} has the shape {rows.shape}. Reshape it so that it has a row for each point."
        )
    return NpyReader(name, _as_batch(rows[:0]).schema, len(rows), max(1, rows[:1].nbytes))


def describe_json_rows(path: Path, name: str, selection: Selection) -> JsonRowsReader:
    return JsonRowsReader(name, _json_rows(path).schema)


def as_arrow(values: NDArray) -> pa.Array:
    """Several values in a row become a list."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(values.ravel(), int(np.prod(values.shape[1:])))


def _mapped(path: Path) -> NDArray:
    return np.load(path, mmap_mode="r", allow_pickle=False)


def _as_batch(rows: NDArray) -> pa.RecordBatch:
    if names := rows.dtype.names:
        return pa.record_batch([as_arrow(rows[name]) for name in names], list(names))
    columns = np.ascontiguousarray(rows[:, None].T if rows.ndim == 1 else rows.T)
    return pa.record_batch(list(map(as_arrow, columns)), list(numbered_names(len(columns))))


def _json_rows(path: Path) -> pa.RecordBatch:
    rows = [row or [] for row in json.loads(path.read_bytes())]
    names = numbered_names(max(map(len, rows)))
    columns = [[row[n] if n < len(row) else None for row in rows] for n in range(len(names))]
    return pa.record_batch(list(map(pa.array, columns)), list(names))
