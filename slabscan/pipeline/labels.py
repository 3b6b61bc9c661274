"""Brings labels back to their rows.

Rows never pass through Python. Labels are packed into buckets, some thousands to a Spark row, and
each row reads its own out of its bucket in a join.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from local_clustering.duplicates import distinct_rows

from .blocks import BLOCK_BITS
from .failures import CHANGED_INPUT
from .messages import Batches, Kind, Message, bodies, deliver, of_kind, run_on_executors
from .resources import Resources
from .source import Source, plain_name

# A code is twice the cluster, plus one for a core point; or one of these.
NOISE, MISSING, ABSENT = -2, -4, -6
MAX_CLUSTERS = 2**30 - 1

POSITION_BITS = 12
HASHES_PER_BUCKET = 24
ROWS_PER_PARTITION = 3_000_000
# A broadcast is held several times over on its way.
HEAP_PER_BROADCAST_BYTE = 8
MOST_BROADCAST_BYTES = 512 << 20


class Labels(NamedTuple):
    keys: NDArray[np.int64]
    codes: NDArray[np.int32]
    slab: int | None = None  # whose local clusters these are; None if counted across all slabs


class Twins(NamedTuple):
    """Rows that take the label of an identical row in the same block."""

    keys: NDArray[np.int64]
    gaps: NDArray[np.int32]  # how many positions earlier that row is

    @classmethod
    def among(cls, keys: NDArray[np.int64], originals: NDArray[np.int64]) -> "Twins":
        gaps = (keys - originals).ravel().astype(np.int32)
        copies = np.flatnonzero(gaps)
        return cls(keys.take(copies, axis=0), gaps.take(copies))


class Renumbering(NamedTuple):
    offsets: NDArray[np.int64]  # by slab: how many local clusters the earlier slabs have
    numbers: NDArray[np.int32]  # by local cluster

    def final_codes(self, labels: Labels) -> NDArray[np.int32]:
        if not len(self.numbers):
            return labels.codes
        first = 0 if labels.slab is None else self.offsets[labels.slab]
        numbers = self.numbers[min(first, len(self.numbers) - 1) :].take(labels.codes >> 1, mode="clip")
        return np.where(labels.codes < 0, labels.codes, numbers << 1 | labels.codes & 1)


NO_RENUMBERING = Renumbering(np.empty(0, np.int64), np.empty(0, np.int32))


def encode(clusters: NDArray[np.integer], is_core: NDArray[np.bool_]) -> NDArray[np.int32]:
    return clusters.astype(np.int32) << 1 | is_core


def label_partitions(rows: int, resources: Resources) -> int:
    waves = math.ceil(rows / ROWS_PER_PARTITION / resources.cores)
    return max(1, min(waves * resources.cores, rows >> BLOCK_BITS))


def to_label_partitions(labels: Labels | Twins, partitions: int) -> Iterator[Message]:
    """A bucket's labels all go to one partition, and so do a block's."""
    if labels.keys.shape[1] == 1:
        runs = labels.keys[:, 0] >> BLOCK_BITS
        addresses = ((runs >> 33 - BLOCK_BITS) + (runs & 0x3FFF)).astype(np.uint32) % partitions
    else:
        addresses = labels.keys[:, 0] % partitions
    order = np.argsort(addresses.astype(np.min_scalar_type(partitions)), kind="stable")
    for address, chosen in enumerate(np.split(order, np.cumsum(np.bincount(addresses))[:-1])):
        if len(chosen):
            part = type(labels)(labels.keys.take(chosen, axis=0), labels[1].take(chosen), *labels[2:])
            yield Message(Kind.LABELS, part, address)


def attach(
    source: Source, messages: DataFrame, renumbering: Renumbering, rows: int, resources: Resources
) -> "Labelled":
    partitions = label_partitions(rows, resources)
    delivered = deliver(of_kind(messages, Kind.LABELS, Kind.FAILURE), partitions)
    if source.layout.by_position:
        stage = partial(_buckets_by_position, renumbering)
        buckets = run_on_executors(delivered, stage, "bucket long, codes array<int>")
        bucket = F.shiftright("key0", POSITION_BITS)
        code = F.expr(f"codes[cast(key0 & {2**POSITION_BITS - 1} AS int)]")
    else:
        count = partitions * math.ceil(max(rows, 1) / HASHES_PER_BUCKET / partitions)
        stage = partial(_buckets_by_hash, renumbering, count)
        buckets = run_on_executors(delivered, stage, "bucket long, codes array<int>, tags array<long>")
        bucket = F.pmod("key0", F.lit(count))
        code = F.expr("get(codes, cast(array_position(tags, key1) AS int) - 1)")
    size = rows * (4 if source.layout.by_position else 16)
    is_small = size <= min(MOST_BROADCAST_BYTES, resources.heap // HEAP_PER_BROADCAST_BYTE)
    keyed = source.rows.withColumn("bucket", bucket)
    if not is_small:
        keyed, buckets = (side.repartition(partitions, "bucket") for side in (keyed, buckets))
    joined = keyed.join(buckets.hint("broadcast" if is_small else "shuffle_hash"), "bucket", "left")
    coded = joined.withColumn("code", F.coalesce(code, F.lit(ABSENT)))
    return Labelled(source, coded.select(*source.rows.columns, *_decoded(F.col("code"))), is_small)


class Labelled(NamedTuple):
    source: Source
    frame: DataFrame  # the source's rows, with `cluster` and `is_core`
    kept_order: bool

    def users_rows(self, label_names: tuple[str, ...], in_order: bool = False) -> DataFrame:
        frame = self.frame
        if in_order and self.source.layout.by_position and not self.kept_order:
            frame = frame.orderBy("key0")
        theirs = map(plain_name, range(len(self.source.names)))
        ours = ["cluster", "is_core"][: len(label_names)]
        return frame.select(*theirs, *ours).toDF(*self.source.names, *label_names)


def _decoded(code: Column) -> list[Column]:
    def unless_missing(value: Column) -> Column:
        return F.when(code >= NOISE, value).when(code == ABSENT, F.raise_error(CHANGED_INPUT))

    return [
        unless_missing(F.shiftright(code, 1).cast("long")).alias("cluster"),
        unless_missing(code.bitwiseAND(1) == 1).alias("is_core"),
    ]


def _buckets_by_position(renumbering: Renumbering, batches: Batches) -> Batches:
    parts = list(bodies(batches))
    if not parts:
        return
    buckets = pa.chunked_array([part.keys[:, 0] >> POSITION_BITS for part in parts]).unique()
    codes = np.full(len(buckets) << POSITION_BITS, ABSENT, np.int32)

    def slots(keys: NDArray[np.int64]) -> NDArray[np.int64]:
        places = pc.index_in(pa.array(keys >> POSITION_BITS), buckets).to_numpy().astype(np.int64)
        return places << POSITION_BITS | keys & 2**POSITION_BITS - 1

    # Twins come last, when the rows that they copy have their labels.
    for part in sorted(parts, key=lambda part: isinstance(part, Twins)):
        keys = part.keys[:, 0]
        is_twins = isinstance(part, Twins)
        codes[slots(keys)] = codes[slots(keys - part.gaps)] if is_twins else renumbering.final_codes(part)
    offsets = np.arange(len(buckets) + 1, dtype=np.int32) << POSITION_BITS
    yield pa.record_batch([buckets, pa.ListArray.from_arrays(offsets, codes)], ["bucket", "codes"])


def _buckets_by_hash(renumbering: Renumbering, count: int, batches: Batches) -> Batches:
    parts = list(bodies(batches))
    if not parts:
        return
    keys = np.concatenate([part.keys for part in parts])
    codes = np.concatenate([renumbering.final_codes(part) for part in parts])
    chosen, _ = distinct_rows(keys)
    buckets = keys[chosen, 0] % count
    order = np.argsort(buckets)
    chosen, buckets = chosen[order], buckets[order]
    offsets = np.flatnonzero(np.diff(buckets, prepend=-1, append=-1)).astype(np.int32)
    lists = [pa.ListArray.from_arrays(offsets, values[chosen]) for values in (codes, keys[:, 1])]
    yield pa.record_batch([pa.array(buckets[offsets[:-1]]), *lists], ["bucket", "codes", "tags"])
