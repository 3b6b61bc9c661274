"""Records as Spark rows: one pickled object to a row, or to several if it is large."""

import io
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import SlabscanError
from .shuffle import Checksum

ArrowBatches = Iterator[pa.RecordBatch]

SCHEMA = "kind string, address int, checksum long, body binary"
BATCH_BYTES = 1 << 18
# The JVM holds about six copies of the row that it is working on, all on its heap.
ROW_BYTES = 8 << 20
_LEAST_RUN = 16  # on average


class Failure(NamedTuple):
    """An error of ours on its way to the driver. Raised in a task, it would only cause retries."""

    error: SlabscanError


class _Fragment(NamedTuple):
    """One row's share of a large record."""

    record_id: uuid.UUID
    start: int
    total: int
    data: bytes


def run_task(task: Callable[[Any], Iterable[object]], task_input: Any) -> ArrowBatches:
    """What the task yields, as rows."""
    try:
        yield from to_rows(task(task_input))
    except SlabscanError as error:
        yield from to_rows([Failure(error)])


def to_rows(records: Iterable[object]) -> ArrowBatches:
    bodies, rows = io.BytesIO(), []
    for record in records:
        start = bodies.tell()
        _Pickler(bodies, protocol=5).dump(record)
        kind, address = type(record).__name__, address_of(int(getattr(record, "partition", 0)))
        is_large = bodies.tell() - start > ROW_BYTES
        if not is_large:
            checksum = record.value if isinstance(record, Checksum) else None
            rows.append((kind, address, checksum, bodies.tell()))
        if bodies.tell() > BATCH_BYTES:
            if rows:
                yield _as_batch(bodies, rows)
            if is_large:
                yield from _in_fragments(kind, address, bodies.getbuffer()[start:])
            bodies, rows = io.BytesIO(), []
    if rows:
        yield _as_batch(bodies, rows)


def _in_fragments(kind: str, address: int, pickled: memoryview) -> ArrowBatches:
    record_id = uuid.uuid4()
    for start in range(0, len(pickled), ROW_BYTES):
        body, data = io.BytesIO(), bytes(pickled[start : start + ROW_BYTES])
        pickle.dump(_Fragment(record_id, start, len(pickled), data), body, protocol=5)
        yield _as_batch(body, [(kind, address, None, body.tell())])


def from_rows(batches: ArrowBatches) -> Iterator[Any]:
    return from_bodies(body.as_buffer() for batch in batches for body in batch["body"])


def from_bodies(bodies: Iterable[Any]) -> Iterator[Any]:
    """A shuffle promises no order, so fragments may come in any."""
    incomplete = defaultdict[uuid.UUID, list[_Fragment]](list)
    for record in map(pickle.loads, bodies):
        if isinstance(record, _Fragment):
            incomplete[record.record_id].append(record)
            if len(incomplete[record.record_id]) * ROW_BYTES < record.total:
                continue
            record = pickle.loads(
                b"".join(each.data for each in sorted(incomplete.pop(record.record_id)))
            )
        if isinstance(record, Failure):
            raise record.error
        yield record


class _Pickler(pickle.Pickler):
    """Shrinks arrays, since each byte is copied about ten times on its way through the JVM.

    Long runs of equal numbers, such as the buckets of consecutive rows, are stored by their length,
    and vectors that came as float32 are stored as that.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == np.float64:
            single = in_single_precision(value)
            return NotImplemented if single is None else (np.asarray, (single, np.float64))
        is_array = isinstance(value, np.ndarray) and value.ndim == 1
        if not (is_array and value.dtype in (np.int16, np.int32) and len(value) > _LEAST_RUN):
            return NotImplemented
        changes = value[1:] != value[:-1]
        if np.count_nonzero(changes) > len(value) // _LEAST_RUN:
            return NotImplemented
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
        return np.repeat, (value[starts], np.diff(starts, append=len(value)))


def in_single_precision(rows: np.ndarray) -> np.ndarray | None:
    """None if that would change any value. One row goes ahead, since most data fails at once."""
    with np.errstate(over="ignore"):
        if not np.array_equal(rows[:1].astype(np.float32), rows[:1]):
            return None
        single = rows.astype(np.float32)
    return single if np.array_equal(single, rows) else None


def _as_batch(bodies: io.BytesIO, rows: list[tuple[str, int, int | None, int]]) -> pa.RecordBatch:
    kinds, addresses, checksums, ends = zip(*rows, strict=True)
    buffers = [None, pa.py_buffer(np.array([0, *ends], np.int32)), pa.py_buffer(bodies.getbuffer())]
    columns = {
        "kind": pa.array(kinds, pa.string()),
        "address": pa.array(addresses, pa.int32()),
        "checksum": pa.array(checksums, pa.int64()),
        "body": pa.Array.from_buffers(pa.binary(), len(rows), buffers),
    }
    return pa.RecordBatch.from_pydict(columns)


@cache
def address_of(partition: int) -> int:
    """The int that Spark's partitioner (Murmur3, seed 42) hashes to this partition.

    Plain slab numbers would collide, and leave some tasks two slabs and others none.
    """
    size = 2**32

    def divided(value: int, factor: int) -> int:
        return value * pow(factor, -1, size) % size

    def rotated_right(value: int, bits: int) -> int:
        return (value >> bits | value << 32 - bits) % size

    state = divided(partition ^ partition >> 16, 0xC2B2AE35)
    state = divided(state ^ state >> 13 ^ state >> 26, 0x85EBCA6B)
    state = rotated_right(divided((state ^ state >> 16 ^ 4) - 0xE6546B64, 5), 13) ^ 42
    value = divided(rotated_right(divided(state, 0x1B873593), 15), 0xCC9E2D51)
    return value - size * (value >= size // 2)
