"""Labels on their way from the slabs to the rows.

A label travels as a code, with its point's fingerprint and bucket. The bucket says where the rows
will look for it, and the fingerprint proves that a row is that point.

A point has a code in each layer: one layer for each Eps, or with HDBSCAN one for the cluster and
one for the probability.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql.types import BooleanType, DataType, DoubleType, LongType

from ..engine.shuffle import Shuffle
from ..local_clustering.machine.compiled import compiled

# A code is twice the cluster, plus one for a core point.
NOISE = -2
MAX_CLUSTERS = 2**30 - 1
ROWS_PER_PARTITION, LEAST_ROWS_PER_PARTITION = 2_500_000, 1 << 19

_MOST_PARTITIONS, _MOST_ROWS_PER_PARTITION = 1500, 8_000_000
PROBABILITY_UNITS = 2**30

Codes = NDArray[np.int32]  # by point; in the records here, by point and layer
_Arrays = tuple[NDArray, ...]  # buckets, fingerprints and codes


def most_partitions(rows: int) -> int:
    """Each slab exchanges a record with each partition, so more would only make those tiny."""
    return max(_MOST_PARTITIONS, rows // _MOST_ROWS_PER_PARTITION)


def layers_in(columns: dict[str, LabelColumn]) -> int:
    return max(column.layer for column in columns.values()) + 1


def encode(clusters: NDArray[np.integer], is_core: NDArray[np.bool_] | bool) -> Codes:
    return clusters.astype(np.int32) << 1 | is_core


def clusters_of(codes: Codes) -> NDArray[np.int32]:
    return codes >> 1


def _long_clusters_of(codes: Codes) -> NDArray[np.int64]:
    return clusters_of(codes).astype(np.int64)


def is_core_of(codes: Codes) -> NDArray[np.bool_]:
    return codes & 1 == 1


def _probabilities_of(codes: Codes) -> NDArray[np.float64]:
    return codes / PROBABILITY_UNITS


class LabelColumn(NamedTuple):
    """One of the columns that we add, and how each of the two writers gets it from a code."""

    spark_type: DataType
    sql: str  # with {} for the code
    arrow_type: pa.DataType
    from_codes: Callable[[Codes], NDArray]
    layer: int = 0


CLUSTER = LabelColumn(LongType(), "shiftright({}, 1)", pa.int64(), _long_clusters_of)
IS_CORE = LabelColumn(BooleanType(), "({} & 1) = 1", pa.bool_(), is_core_of)
PROBABILITY = LabelColumn(
    DoubleType(), f"{{}} / {PROBABILITY_UNITS}D", pa.float64(), _probabilities_of, layer=1
)


class Labels(NamedTuple):
    partition: int
    buckets: NDArray[np.int32]
    fingerprints: NDArray[np.int64]
    codes: Codes
    slab: int | None = None  # whose local clusters these are; None if counted across all slabs


class Buckets(NamedTuple):
    """The final labels of one partition, in order of bucket."""

    numbers: NDArray[np.int32]
    offsets: NDArray[np.intp]  # where each bucket begins, and where the last one ends
    fingerprints: NDArray[np.int64]
    codes: Codes


@dataclass(frozen=True)
class LabelPartitioner:
    """Sends each label to the partition that gathers its bucket."""

    partitions: int

    @classmethod
    def for_rows(cls, rows: int, cores: int) -> LabelPartitioner:
        waves = math.ceil(rows / ROWS_PER_PARTITION / cores)
        wanted = min(waves * cores, math.ceil(rows / LEAST_ROWS_PER_PARTITION))
        return cls(max(1, min(wanted, most_partitions(rows))))

    def split(
        self,
        buckets: NDArray[np.int32],
        fingerprints: NDArray[np.int64],
        codes: Codes,
        slab: int | None = None,
        wanted: NDArray[np.bool_] | None = None,
    ) -> Iterator[Labels]:
        partitions = buckets % self.partitions
        if wanted is not None:
            partitions[~wanted] = self.partitions  # one beyond the last, which is not sent
        offsets, arrays = _group(
            [partitions], [(buckets, fingerprints, codes)], self.partitions + 1
        )
        for partition in np.flatnonzero(np.diff(offsets[:-1])).tolist():
            theirs = slice(offsets[partition], offsets[partition + 1])
            yield Labels(partition, arrays[0][theirs], arrays[1][theirs], arrays[2][theirs], slab)

    def gather(self, received: Iterable[Labels], final_codes: Callable[[Labels], Codes]) -> Buckets:
        parts = [(each.buckets, each.fingerprints, final_codes(each)) for each in received]
        if not parts:
            return NO_BUCKETS
        places = [buckets // self.partitions for buckets, _, _ in parts]
        offsets, (buckets, fingerprints, codes) = _group(
            places, parts, int(max(map(np.max, places))) + 1
        )
        offsets = np.unique(offsets)
        return Buckets(buckets[offsets[:-1]], offsets, fingerprints, codes)


class Labelling(NamedTuple):
    """The label of every point, not yet attached to the rows."""

    labels: Shuffle[Labels]
    final_codes: Callable[[Labels], Codes]  # from the slabs' own cluster numbers to the final ones
    rows: int  # of the input, including those with a missing coordinate


NO_BUCKETS = Buckets(
    np.empty(0, np.int32), np.zeros(1, np.intp), np.empty(0, np.int64), np.empty((0, 1), np.int32)
)


def _group(
    groups: list[NDArray[np.int32]], parts: Sequence[_Arrays], group_count: int
) -> tuple[NDArray[np.intp], _Arrays]:
    """A counting sort of all the parts' labels by group. Also returns where each group begins."""
    offsets = np.zeros(group_count + 1, np.intp)
    for theirs in groups:
        _count(theirs, offsets[1:])
    np.cumsum(offsets, out=offsets)
    grouped = tuple(np.empty((offsets[-1], *values.shape[1:]), values.dtype) for values in parts[0])
    places = offsets.copy()
    for theirs, part in zip(groups, parts, strict=True):
        _scatter(theirs, part, places, grouped)
    return offsets, grouped


@compiled
def _count(groups: NDArray, counts: NDArray) -> None:
    for group in groups:
        counts[np.uintp(group)] += 1


@compiled
def _scatter(groups: NDArray, source: _Arrays, places: NDArray, target: _Arrays) -> None:
    (buckets, fingerprints, codes), (to_buckets, to_fingerprints, to_codes) = source, target
    for label in range(len(groups)):
        place = np.uintp(places[np.uintp(groups[label])])
        places[np.uintp(groups[label])] += 1
        to_buckets[place], to_fingerprints[place] = buckets[label], fingerprints[label]
        to_codes[place, 0] = codes[label, 0]
        for layer in range(1, codes.shape[1]):
            to_codes[place, layer] = codes[label, layer]
