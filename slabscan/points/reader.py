"""Turns the Arrow batches that a scan delivers into checked batches of points."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from ..space import Space, whole_weights
from .batch import PointBatch
from .decoders import PARSE_ERROR
from .fingerprints import fingerprints_of

KEY, WEIGHT, TIME = "key", "weight", "time"
# Duplicates are looked for within a batch, which is quick while it fits the processor's cache.
BATCH_ROWS, _BATCH_VALUES = 1 << 15, 1 << 21


@dataclass(frozen=True)
class PointReader:
    """Knows the columns that reach Python: the key, group0, ..., x0, ..., and the optional ones."""

    space: Space
    is_array: bool = False  # then x0 holds all the coordinates
    weight_name: str | None = None  # the user's
    min_pts: int = 1  # which sets the unit of the weights

    @property
    def dimensions(self) -> int:
        return len(self.space.names_with_time)

    @property
    def group_columns(self) -> list[str]:
        return [f"group{axis}" for axis in range(self.space.group_axes)]

    @property
    def place_columns(self) -> list[str]:
        return [f"x{axis}" for axis in range(1 if self.is_array else len(self.space.names))]

    @property
    def coordinate_columns(self) -> list[str]:
        return self.place_columns + [TIME] * bool(self.space.time)

    @property
    def batch_rows(self) -> int:
        return min(BATCH_ROWS, _BATCH_VALUES // self.dimensions)

    def read(self, batches: Iterable[pa.RecordBatch], one_in: int = 1) -> Iterator[PointBatch]:
        """With `one_in`, only the points whose fingerprint is a multiple of it."""
        for batch in map(self._read, self.tables(batches)):
            if one_in > 1:
                fingerprints = fingerprints_of(batch.coordinates)
                # NumPy divides by a constant with SIMD, but has no such loop for the remainder.
                batch = batch.take(np.flatnonzero(fingerprints // one_in * one_in == fingerprints))
            yield batch.without_duplicates()

    def tables(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        return _in_tables_of(self.batch_rows, batches)

    def coordinates(self, rows: pa.Table) -> tuple[NDArray[np.float64], NDArray[np.intp] | slice]:
        """The group's numbers and the coordinates of the usable rows, and which rows those are."""
        if self.is_array:
            groups = _matrix(rows, self.group_columns)
            times = _matrix(rows, self.coordinate_columns[1:])
            coordinates = np.hstack([groups, self._vectors(rows["x0"].combine_chunks()), times])
        else:
            coordinates = _matrix(rows, self.group_columns + self.coordinate_columns)
        coordinates += 0.0  # turns -0.0 into 0.0, since points are compared by their bits
        is_usable = self.space.usable(coordinates[:, self.space.group_axes :])
        usable = slice(None) if is_usable is None else np.flatnonzero(is_usable)
        return coordinates[usable], usable

    def _read(self, rows: pa.Table) -> PointBatch:
        if PARSE_ERROR in rows.column_names and rows[PARSE_ERROR].null_count < len(rows):
            raise InputError(rows[PARSE_ERROR].drop_null()[0].as_py())
        coordinates, usable = self.coordinates(rows)
        weights = None
        if self.weight_name:
            weights = whole_weights(rows[WEIGHT].to_numpy()[usable], self.min_pts, self.weight_name)
        keys, missing = rows[KEY].to_numpy()[usable], len(rows) - len(coordinates)
        return PointBatch(keys, coordinates, None, weights, missing)

    def _vectors(self, vectors: pa.Array) -> NDArray[np.float64]:
        lengths, width = vectors.value_lengths().fill_null(0).to_numpy(), len(self.space.names)
        for length in lengths[(lengths != width) & (lengths != 0)][:1]:
            raise InputError(
                f"Column '{self.space.names[0].removesuffix('[0]')}' holds vectors of "
                f"{width} and of {length} numbers. Give them all one length."
            )
        coordinates = np.full((len(vectors), width), np.nan)
        values = vectors.flatten().to_numpy(zero_copy_only=False)
        coordinates[lengths != 0] = values.reshape(-1, width)
        return coordinates


def _matrix(rows: pa.Table, columns: list[str]) -> NDArray[np.float64]:
    matrix = np.empty((len(rows), len(columns)))
    for index, column in enumerate(columns):
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in rows[column].chunks]
        np.concatenate(chunks, out=matrix[:, index])
    return matrix


def _in_tables_of(size: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Tables of exactly `size` rows, and then the rest."""
    waiting: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        while count + len(batch) >= size:
            yield pa.Table.from_batches([*waiting, batch[: size - count]])
            waiting, count, batch = [], 0, batch[size - count :]
        waiting.append(batch)
        count += len(batch)
    if count:
        yield pa.Table.from_batches(waiting)
