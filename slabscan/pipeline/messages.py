"""Stages talk in messages: Python objects, one to a Spark row, each addressed to a partition."""

import io
import pickle
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import SlabscanError

Batches = Iterator[pa.RecordBatch]

SCHEMA = "kind tinyint, address int, body binary"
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


def sent(stage: Callable[[Batches], Iterable[Message]], batches: Batches) -> Batches:
    """A stage's messages as rows. An error of ours becomes a message too, and fails no task."""
    try:
        yield from _batched(stage(batches))
    except SlabscanError as error:
        yield from _batched([Message(Kind.FAILURE, error)])


def bodies(batches: Batches) -> Iterator[Any]:
    for batch in batches:
        for body in batch["body"]:
            yield opened(body.as_buffer())


def opened(parcel: Any) -> Any:
    body = pickle.loads(parcel)
    if isinstance(body, SlabscanError):
        raise body
    return body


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
