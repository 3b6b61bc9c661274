"""Stages talk in messages: Python objects, one to a Spark row, each addressed to a partition."""

import io
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import __version__
from ..errors import SlabscanError
from .failures import SETUP_MARK, explained_failures

Batches = Iterator[pa.RecordBatch]

BATCH_BYTES = 1 << 18


class Kind(IntEnum):
    FAILURE = 0
    REPORT = 1  # for the driver
    POINTS = 2
    SHARED = 3
    LABELS = 4


class Message(NamedTuple):
    kind: Kind
    body: Any
    address: int = 0  # modulo the number of partitions


def from_rows(rows: DataFrame, stage: Callable[[Batches], Iterable[Message]]) -> DataFrame:
    """Run a stage on each partition. An error of ours becomes a message, and fails no task."""
    return run_on_executors(rows, partial(_send, stage), "kind tinyint, address int, body binary")


def from_messages(
    messages: DataFrame, stage: Callable[[Iterator[Any]], Iterable[Message]]
) -> DataFrame:
    return from_rows(messages, partial(_receive, stage))


def deliver(messages: DataFrame, partitions: int) -> DataFrame:
    return messages.repartition(partitions, "address")


def of_kind(messages: DataFrame, *kinds: Kind) -> DataFrame:
    return messages.where(F.col("kind").isin(*map(int, kinds)))


def collect_reports(messages: DataFrame) -> list[Any]:
    with explained_failures():
        rows = of_kind(messages, Kind.REPORT, Kind.FAILURE).select("body").collect()
    return [_opened(row["body"]) for row in rows]


def bodies(batches: Batches) -> Iterator[Any]:
    for batch in batches:
        for body in batch["body"]:
            yield _opened(body.as_buffer())


def run_on_executors(
    rows: DataFrame, stage: Callable[[Batches], Batches], schema: str
) -> DataFrame:
    # The mark keeps Spark from serving this run out of an earlier run's cache.
    parcel, version = pickle.dumps((stage, uuid.uuid4())), __version__

    # Spark ships a nested function by value, so it runs even where the package is missing.
    def run(batches: Batches) -> Batches:
        import slabscan

        if slabscan.__version__ != version:
            raise RuntimeError(
                f"{SETUP_MARK}The driver has slabscan {version}, but an executor has "
                f"{slabscan.__version__}."
            )
        return pickle.loads(parcel)[0](batches)

    return rows.mapInArrow(run, schema)


def _opened(parcel: Any) -> Any:
    body = pickle.loads(parcel)
    if isinstance(body, SlabscanError):
        raise body
    return body


def _receive(
    stage: Callable[[Iterator[Any]], Iterable[Message]], batches: Batches
) -> Iterable[Message]:
    return stage(bodies(batches))


def _send(stage: Callable[[Batches], Iterable[Message]], batches: Batches) -> Batches:
    try:
        yield from _batched(stage(batches))
    except SlabscanError as error:
        yield from _batched([Message(Kind.FAILURE, error)])


def _batched(messages: Iterable[Message]) -> Batches:
    bodies, rows = io.BytesIO(), []
    for kind, body, address in messages:
        pickle.dump(body, bodies, protocol=5)
        rows.append((kind, _hashing_to(int(address)), bodies.tell()))
        if bodies.tell() > BATCH_BYTES:
            yield _as_batch(bodies, rows)
            bodies, rows = io.BytesIO(), []
    if rows:
        yield _as_batch(bodies, rows)


def _as_batch(bodies: io.BytesIO, rows: list[tuple[Kind, int, int]]) -> pa.RecordBatch:
    kinds, addresses, ends = zip(*rows, strict=True)
    buffers = [None, pa.py_buffer(np.array([0, *ends], np.int32)), pa.py_buffer(bodies.getbuffer())]
    columns = {
        "kind": pa.array(kinds, pa.int8()),
        "address": pa.array(addresses, pa.int32()),
        "body": pa.Array.from_buffers(pa.binary(), len(rows), buffers),
    }
    return pa.RecordBatch.from_pydict(columns)


@cache
def _hashing_to(target: int) -> int:
    """The int that Spark's partitioner (Murmur3, seed 42) hashes to `target`.

    Plain slab numbers would collide, and leave some tasks two slabs and others none.
    """
    size = 2**32

    def divided(value: int, factor: int) -> int:
        return value * pow(factor, -1, size) % size

    def rotated_right(value: int, bits: int) -> int:
        return (value >> bits | value << 32 - bits) % size

    state = divided(target ^ target >> 16, 0xC2B2AE35)
    state = divided(state ^ state >> 13 ^ state >> 26, 0x85EBCA6B)
    state = rotated_right(divided((state ^ state >> 16 ^ 4) - 0xE6546B64, 5), 13) ^ 42
    value = divided(rotated_right(divided(state, 0x1B873593), 15), 0xCC9E2D51)
    return value - size * (value >= size // 2)
