"""What the task of a spread slab receives. It keeps the coordinates and the pairs on disk."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..engine.failures import CHANGED_INPUT
from ..errors import InputError
from ..local_clustering.arrays.duplicates import distinct_rows
from ..local_clustering.pairs.kernel import PartialGraph
from ..points.batch import PointBatch, concatenate
from ..points.fingerprints import fingerprints_of
from .blocks import BlocksSeen, Spread, checksum_of
from .ship import ModelShipment, Shipment

_PAIRS_PER_RECORD = 1 << 18


class FoundGraph(NamedTuple):
    partition: int  # the slab
    layer: int
    graph: PartialGraph  # of fingerprints

    @classmethod
    def in_records(
        cls, slab: int, layer: int, graph: PartialGraph, fingerprints: NDArray
    ) -> Iterator[FoundGraph]:
        cores, forest = fingerprints[graph.cores], fingerprints[graph.forest]
        for pairs in np.array_split(
            graph.neighbours, len(graph.neighbours) // _PAIRS_PER_RECORD + 1
        ):
            yield cls(slab, layer, PartialGraph(cores, forest, fingerprints[pairs]))
            cores, forest = cores[:0], forest[:0]


class FoundCandidates(NamedTuple):
    partition: int
    pairs: NDArray[np.int64]  # of fingerprints: a point, and the nearest core point of one block


class _Spill:
    """Batches whose coordinates go to a temporary file."""

    def __init__(self) -> None:
        self._file = _temporary_file()
        self._batches = list[PointBatch]()
        self._hashes = list[NDArray]()

    def add(self, batch: PointBatch) -> None:
        self._file.write(np.ascontiguousarray(batch.coordinates).data)
        self._batches.append(batch._replace(coordinates=np.empty((batch.size, 0))))
        self._hashes.append(fingerprints_of(batch.coordinates))

    def finish(self, width: int) -> tuple[PointBatch, NDArray[np.int64]]:
        batch = concatenate([PointBatch.empty(0), *self._batches])
        with self._file:
            coordinates = _mapped(self._file, (batch.size, width))
        return batch._replace(coordinates=coordinates), np.concatenate(
            [np.empty(0, np.int64), *self._hashes]
        )


class Gathered:
    def __init__(self, slab: int, records: Iterable[Any], spread: Spread, width: int) -> None:
        own, model, roles, seen = _Spill(), _Spill(), [np.empty(0, np.int16)], 0
        self._found, self._found_count = _temporary_file(), 0
        for record in records:
            if isinstance(record, Shipment):
                own.add(record.batch)
                roles.append(record.roles)
            elif isinstance(record, ModelShipment):
                model.add(record.batch)
            elif isinstance(record, BlocksSeen):
                seen += record.checksum
            else:
                pickle.dump(record, self._found)
                self._found_count += 1
        self.batch, self.fingerprints = own.finish(width)
        self.model, model_fingerprints = model.finish(width)
        self.roles = np.concatenate(roles)
        ours = checksum_of(self.fingerprints, self.batch.rows_per_point)
        theirs = checksum_of(model_fingerprints, self.model.rows_per_point)
        if seen % 2**64 != spread.expected_checksum(slab, ours, theirs):
            raise InputError(CHANGED_INPUT)
        self._own_rows = _RowFinder(self.fingerprints)
        self._model_rows = _RowFinder(model_fingerprints)
        # By row: the first row of the same point, which stands for all of them.
        self.representatives = self._own_rows.find(self.fingerprints)

    def graphs(self, layer: int) -> Iterator[PartialGraph]:
        for record in self._records(FoundGraph):
            if record.layer == layer:
                yield PartialGraph(*map(self._own_rows.find, record.graph))

    def with_model(self) -> NDArray[np.float64]:
        """The coordinates of the slab's points, and then those of the model's."""
        both = self.batch.coordinates, self.model.coordinates
        with _temporary_file() as file:
            return np.concatenate(both, out=_mapped(file, (sum(map(len, both)), both[0].shape[1])))

    def candidates(self) -> Iterator[NDArray[np.int32]]:
        """As rows of `with_model`."""
        for record in self._records(FoundCandidates):
            cores = self._model_rows.find(record.pairs[:, 1]) + self.batch.size
            yield np.column_stack([self._own_rows.find(record.pairs[:, 0]), cores])

    def _records(self, kind: type) -> Iterator[Any]:
        self._found.seek(0)
        records = (pickle.load(self._found) for _ in range(self._found_count))
        return (record for record in records if isinstance(record, kind))


class _RowFinder:
    def __init__(self, fingerprints: NDArray[np.int64]) -> None:
        self._rows = distinct_rows(fingerprints[:, None])[0]
        self._index = pd.Index(fingerprints[self._rows])

    def find(self, fingerprints: NDArray[np.int64]) -> NDArray[np.int32]:
        return self._rows[self._index.get_indexer(fingerprints.ravel())].reshape(fingerprints.shape)


def _temporary_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="slabscan-")


def _mapped(file: IO[bytes], shape: tuple[int, int]) -> NDArray[np.float64]:
    """The file is made that long if it is not. The array outlives its closing."""
    file.flush()
    return (
        np.asarray(np.memmap(file, np.float64, "r+", shape=shape)) if shape[0] else np.empty(shape)
    )
