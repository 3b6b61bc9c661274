"""Points as arrays, which is how every step of the pipeline sees them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.arrays.duplicates import distinct_rows

# A larger batch sends fewer records to each slab, and takes more memory.
_LARGE_BATCH_ROWS, _LARGE_BATCH_VALUES = 1 << 19, 1 << 21
_POINTS_PER_RECORD, _MOST_BATCH_VALUES = 1500, 1 << 24


class PointBatch(NamedTuple):
    # For a row to label, the bucket that gets its label. For a model's core point, its cluster.
    keys: NDArray[np.int32]
    # The group's numbers, and then the coordinates as the user has them, not yet embedded.
    coordinates: NDArray[np.float64]
    copies: NDArray[np.float64] | None = None  # rows per point; None if one each
    weights: NDArray[np.float64] | None = None
    missing: int = 0  # rows that were left out, because they lack a coordinate

    @classmethod
    def empty(cls, axes: int) -> PointBatch:
        return cls(np.empty(0, np.int32), np.empty((0, axes)))

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def rows_per_point(self) -> NDArray[np.float64]:
        return np.ones(self.size) if self.copies is None else self.copies

    def take(self, indices: NDArray[np.integer]) -> PointBatch:
        return PointBatch(
            self.keys.take(indices),
            self.coordinates.take(indices, axis=0),
            None if self.copies is None else self.copies.take(indices),
            None if self.weights is None else self.weights.take(indices),
        )

    def without_duplicates(self) -> PointBatch:
        """One point for all rows with the same key and coordinates."""
        identities = self.coordinates
        if self.size and self.keys.min() != self.keys.max():
            identities = np.column_stack([identities, self.keys])
        firsts, places = distinct_rows(identities)
        if len(firsts) == self.size:
            return self
        return self.merged(firsts, places)

    def merged(self, firsts: NDArray[np.integer], places: NDArray[np.integer]) -> PointBatch:
        """One point for each distinct one, as `distinct_rows` gives them."""
        weights: Any = None if self.weights is None else np.bincount(places, self.weights)
        copies: Any = np.bincount(places, self.rows_per_point)
        return self.take(firsts)._replace(copies=copies, weights=weights, missing=self.missing)


def concatenate(batches: Sequence[PointBatch]) -> PointBatch:
    has_copies = any(batch.copies is not None for batch in batches)
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return PointBatch(
        np.concatenate([batch.keys for batch in batches]),
        np.concatenate([batch.coordinates for batch in batches]),
        np.concatenate([batch.rows_per_point for batch in batches]) if has_copies else None,
        np.concatenate(weights) if weights else None,
        sum(batch.missing for batch in batches),
    )


def in_large_batches(batches: Iterable[PointBatch], slabs: int = 1) -> Iterator[PointBatch]:
    """They grow with the slabs, or else the number of records would go with the rows squared."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.size
        width = batch.coordinates.shape[1]
        usual = min(_LARGE_BATCH_ROWS, _LARGE_BATCH_VALUES // width)
        if rows >= max(usual, min(slabs * _POINTS_PER_RECORD, _MOST_BATCH_VALUES // width)):
            yield concatenate(waiting)
            waiting, rows = [], 0
    if waiting:
        yield concatenate(waiting)
