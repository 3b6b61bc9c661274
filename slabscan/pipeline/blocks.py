"""Points travel in blocks of arrays, because Spark moves a few large rows faster than many."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from ..local_clustering.arrays.duplicates import distinct_rows
from ..space import GROUP_AXES, Space, whole_weights
from .groups import group_coordinates
from .labels import RUN_BITS
from .table import COMPLAINT

WEIGHT = "weight"
_BLOCK_VALUE_BITS = 22


@dataclass(frozen=True)
class Layout:
    """The columns that reach Python."""

    by_position: bool  # or else a row's key is a 128-bit hash of its group and coordinates
    dimensions: int
    is_array: bool = False
    group_columns: int = 0  # one whole number, or GROUP_AXES hashes
    weight_name: str | None = None
    has_complaints: bool = False

    @property
    def keys(self) -> list[str]:
        return ["key0"] if self.by_position else ["key0", "key1"]

    @property
    def groups(self) -> list[str]:
        return [f"group{axis}" for axis in range(self.group_columns)]

    @property
    def group_axes(self) -> int:
        return GROUP_AXES if self.group_columns else 0

    @property
    def coordinates(self) -> list[str]:
        return [f"x{axis}" for axis in range(1 if self.is_array else self.dimensions)]

    @property
    def columns(self) -> list[str]:
        optional = [WEIGHT] * bool(self.weight_name) + [COMPLAINT] * self.has_complaints
        return self.keys + self.groups + self.coordinates + optional

    @property
    def block_rows(self) -> int:
        """A power of two, so that blocks seldom span two runs."""
        return 1 << min(RUN_BITS, _BLOCK_VALUE_BITS - self.dimensions.bit_length())


class Block(NamedTuple):
    keys: NDArray[np.int64]  # point, key column
    points: NDArray[np.float64]
    copies: NDArray[np.float64] | None = None  # rows per point; None if one each
    weights: NDArray[np.float64] | None = None

    def take(self, chosen: NDArray[np.integer] | slice) -> "Block":
        def part_of(values: Any) -> Any:
            if values is None:
                return None
            return values[chosen] if isinstance(chosen, slice) else values.take(chosen, axis=0)

        return Block(*map(part_of, self))

    @property
    def counts(self) -> NDArray[np.float64]:
        return np.ones(len(self.points)) if self.copies is None else self.copies


def join_blocks(blocks: Sequence[Block]) -> Block:
    has_copies = any(block.copies is not None for block in blocks)
    weights = [block.weights for block in blocks if block.weights is not None]
    return Block(
        np.concatenate([block.keys for block in blocks]),
        np.concatenate([block.points for block in blocks]),
        np.concatenate([block.counts for block in blocks]) if has_copies else None,
        np.concatenate(weights) if weights else None,
    )


def collapse(block: Block, identities: NDArray) -> tuple[Block, NDArray[np.int32]]:
    """One point for all rows of the same identity, and each row's place among those points."""
    firsts, places = distinct_rows(identities)
    if len(firsts) == len(places):
        return block, places
    weights: Any = None if block.weights is None else np.bincount(places, block.weights)
    copies: Any = np.bincount(places, block.counts)
    return block.take(firsts)._replace(copies=copies, weights=weights), places


@dataclass(frozen=True)
class Packer:
    layout: Layout
    space: Space
    min_pts: int

    def pack(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Block, NDArray[np.int64]]]:
        """Blocks of checked and embedded points, each with the keys of its unusable rows."""
        return map(self._pack, _regroup(batches, self.layout.block_rows))

    def _pack(self, rows: pa.Table) -> tuple[Block, NDArray[np.int64]]:
        layout = self.layout
        if layout.has_complaints and rows[COMPLAINT].null_count < len(rows):
            raise InputError(rows[COMPLAINT].drop_null()[0].as_py())
        keys, coordinates = _matrix(rows, layout.keys, np.int64), self._coordinates(rows)
        usable = self.space.usable(coordinates)
        kept, missing = (slice(None), slice(0)) if usable is None else (usable, ~usable)
        points = self.space.embed(coordinates[kept])
        if layout.group_columns:
            groups = group_coordinates([rows[name] for name in layout.groups])
            points = np.hstack([groups[kept], points])
        points += 0.0  # turns -0.0 into 0.0, since duplicates are found by their bits
        weights = None
        if layout.weight_name:
            given = rows[WEIGHT].to_numpy()[kept]
            weights = whole_weights(given, self.min_pts, layout.weight_name)
        return Block(keys[kept], points, weights=weights), keys[missing]

    def _coordinates(self, rows: pa.Table) -> NDArray[np.float64]:
        if not self.layout.is_array:
            return _matrix(rows, self.layout.coordinates, np.float64)
        vectors, dimensions = rows["x0"].combine_chunks(), self.layout.dimensions
        lengths = vectors.value_lengths().fill_null(0).to_numpy()
        for length in lengths[(lengths != dimensions) & (lengths != 0)][:1]:
            raise InputError(
                f"Column '{self.space.names[0].removesuffix('[0]')}' holds vectors of {dimensions} "
                f"and of {length} numbers. Give them all one length."
            )
        coordinates = np.full((len(rows), dimensions), np.nan)
        values = vectors.flatten().to_numpy(zero_copy_only=False)
        coordinates[lengths != 0] = values.reshape(-1, dimensions)
        return coordinates


def _matrix(rows: pa.Table, columns: list[str], kind: type) -> NDArray:
    matrix: NDArray = np.empty((len(rows), len(columns)), kind)
    for index, column in enumerate(columns):
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in rows[column].chunks]
        np.concatenate(chunks, out=matrix[:, index])
    return matrix


def _regroup(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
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
