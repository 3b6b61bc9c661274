"""Buckets of labels as Spark rows, in which SQL finds a fingerprint without a loop.

Each bucket is a perfect hash table, after Pibiri and Trani's PTHash. A fingerprint's low bits
choose a cell, and the cell's pilot is a number that sends all the cell's fingerprints to free
slots. A slot holds a code, and the fingerprint's high 32 bits as proof that the code is this row's.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..engine.failures import HASH_COLLISION
from ..engine.records import ArrowBatches
from ..errors import SlabscanError
from ..local_clustering.machine.compiled import as_index, compiled, inlined
from .labels import NOISE, Buckets, Codes, LabelPartitioner, Labels

BYTES_PER_LABEL = 11  # in each layer

_LABELS_PER_CELL, _LABELS_PER_SPARE_SLOT = 2, 4
_LARGE_CELL, _MOST_PILOTS = 5, 2**15
# Odd, and small enough that no product overflows, which Spark would treat as an error.
_PILOT_FACTOR, _LOW_FACTOR, _HIGH_FACTOR = 0x9E3779B9, 0x278DDE6D, 0x3504F333
_LOW_BITS = 2**32 - 1
_FREE = NOISE - 1


def schema_of(layers: int) -> T.StructType:
    """Each layer has a table of its own."""
    schema = T.StructType().add("bucket", T.IntegerType())
    for layer in range(layers):
        schema.add(f"pilots{layer}", T.ArrayType(T.ShortType(), containsNull=False))
        schema.add(f"slots{layer}", T.ArrayType(T.LongType(), containsNull=False))
    return schema


def with_codes(joined: DataFrame, layer: int) -> DataFrame:
    """Takes rows with `fingerprint` and their bucket. Adds code0 or so, null if there is none."""
    pilots, slots, salt, slot = (f"{name}{layer}" for name in ("pilots", "slots", "salt", "slot"))
    low, high = f"(fingerprint & {_LOW_BITS})", "shiftrightunsigned(fingerprint, 32)"
    pilot = f"{pilots}[cast(shiftright({low} * size({pilots}), 32) AS int)]"
    mixed = f"({low} ^ {salt}) * {_LOW_FACTOR} + ({high} ^ {salt}) * {_HIGH_FACTOR}"
    place = f"cast(shiftright((({mixed}) & {_LOW_BITS}) * size({slots}), 32) AS int)"
    code = f"cast(shiftright(shiftleft({slot}, 32), 32) AS int)"
    is_proven = f"shiftright({slot} ^ fingerprint, 32) = 0 AND {code} != {_FREE}"
    return (
        joined.selectExpr("*", f"({pilot} * {_PILOT_FACTOR}) & {_LOW_BITS} AS {salt}")
        .selectExpr("*", f"{slots}[{place}] AS {slot}")
        .selectExpr("*", f"if({is_proven}, {code}, NULL) AS code{layer}")
    )


def build_tables(
    partitioner: LabelPartitioner, final_codes: Callable[[Labels], Codes], labels: Iterator[Labels]
) -> ArrowBatches:
    buckets = partitioner.gather(labels, final_codes)
    if not len(buckets.numbers):
        return
    sizes, arrays = np.diff(buckets.offsets), [pa.array(buckets.numbers)]
    for codes in np.ascontiguousarray(buckets.codes.T):
        tables = _empty_tables(sizes)
        if not _fill_tables(buckets._replace(codes=codes), tables, _Cells.for_labels(sizes.max())):
            raise SlabscanError(HASH_COLLISION)
        arrays.append(_as_lists(tables.pilot_offsets, tables.pilots))
        arrays.append(_as_lists(tables.slot_offsets, tables.slots))
    yield pa.record_batch(arrays, schema_of(buckets.codes.shape[1]).names)


class _Tables(NamedTuple):
    pilot_offsets: NDArray[np.intp]
    pilots: NDArray[np.int16]
    slot_offsets: NDArray[np.intp]
    slots: NDArray[np.int64]


class _Cells(NamedTuple):
    """The labels of one bucket, sorted by cell."""

    fingerprints: NDArray[np.int64]
    entries: NDArray[np.int64]  # what each label's slot will hold
    offsets: NDArray[np.uint32]  # by cell
    by_size: NDArray[np.uint32]  # cells

    @classmethod
    def for_labels(cls, count: int) -> _Cells:
        return cls(*np.empty((2, count), np.int64), *np.empty((2, count + 3), np.uint32))


def _empty_tables(sizes: NDArray[np.intp]) -> _Tables:
    cells = sizes // _LABELS_PER_CELL + 1
    slots = sizes + sizes // _LABELS_PER_SPARE_SLOT + 2
    pilot_offsets, slot_offsets = (np.concatenate([[0], np.cumsum(n)]) for n in (cells, slots))
    pilots, free = np.zeros(pilot_offsets[-1], np.int16), np.full(slot_offsets[-1], _FREE)
    return _Tables(pilot_offsets, pilots, slot_offsets, free)


def _as_lists(offsets: NDArray[np.intp], values: NDArray) -> pa.ListArray:
    kind = pa.list_(pa.field("element", pa.from_numpy_dtype(values.dtype), nullable=False))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values, kind)


@compiled
def _fill_tables(buckets: Buckets, tables: _Tables, cells: _Cells) -> bool:
    """False if two labels of a bucket cannot be told apart."""
    for bucket in range(len(buckets.numbers)):
        labels = slice(buckets.offsets[bucket], buckets.offsets[bucket + 1])
        pilots = tables.pilots[tables.pilot_offsets[bucket] : tables.pilot_offsets[bucket + 1]]
        slots = tables.slots[tables.slot_offsets[bucket] : tables.slot_offsets[bucket + 1]]
        _sort_into_cells(buckets.fingerprints[labels], buckets.codes[labels], cells, len(pilots))
        # The largest cells go first, while most slots are still free.
        for cell in cells.by_size[: _order_by_size(cells, len(pilots))]:
            members = range(cells.offsets[cell], cells.offsets[cell + 1])
            pilot = as_index(0)
            while not (
                _are_free(cells, members, pilot, slots) and _place(cells, members, pilot, slots)
            ):
                pilot += 1
                if pilot == _MOST_PILOTS:
                    return False
            pilots[cell] = pilot
    return True


@inlined
def _sort_into_cells(fingerprints: NDArray, codes: NDArray, cells: _Cells, count: int) -> None:
    ends = cells.offsets[1 : count + 2]
    cells.offsets[: count + 2] = 0
    for fingerprint in fingerprints:
        ends[_cell(fingerprint, count) + np.uintp(1)] += 1
    for cell in range(count):
        ends[cell + 1] += ends[cell]
    # Each cell's end starts out at its beginning, and moves up as the cell fills.
    for label, fingerprint in enumerate(fingerprints):
        place = ends[_cell(fingerprint, count)]
        ends[_cell(fingerprint, count)] += 1
        cells.fingerprints[place] = fingerprint
        cells.entries[place] = fingerprint & ~_LOW_BITS | codes[label] & _LOW_BITS


@inlined
def _order_by_size(cells: _Cells, count: int) -> int:
    """Lists the cells that are not empty, and returns their number."""
    listed = 0
    for size in range(_LARGE_CELL, 0, -1):
        for cell in range(count):
            cells.by_size[np.uintp(listed)] = cell
            listed += min(cells.offsets[cell + 1] - cells.offsets[cell], _LARGE_CELL) == size
    return listed


@inlined
def _are_free(cells: _Cells, members: range, pilot: int, slots: NDArray) -> bool:
    """It has no early exit, since a mispredicted branch costs more than the whole loop."""
    are_free = True
    for member in members:
        are_free &= slots[_slot(cells.fingerprints[member], pilot, slots)] == _FREE
    return are_free


@inlined
def _place(cells: _Cells, members: range, pilot: int, slots: NDArray) -> bool:
    """Fill the members' free slots, unless two that differ want the same one."""
    fits = True
    for member in members:
        slot = _slot(cells.fingerprints[member], pilot, slots)
        fits &= (slots[slot] == _FREE) | (slots[slot] == cells.entries[member])
        slots[slot] = cells.entries[member]
    if not fits:
        for member in members:
            slots[_slot(cells.fingerprints[member], pilot, slots)] = _FREE
    return fits


@inlined
def _cell(fingerprint: int, count: int) -> np.uintp:
    return np.uintp((fingerprint & _LOW_BITS) * count >> 32)


@inlined
def _slot(fingerprint: int, pilot: int, slots: NDArray) -> np.uintp:
    """As in `with_codes`. With sums and products alone, a few fingerprints would never move."""
    low, high = fingerprint & _LOW_BITS, fingerprint >> 32 & _LOW_BITS
    salt = pilot * _PILOT_FACTOR & _LOW_BITS
    mixed = ((low ^ salt) * _LOW_FACTOR + (high ^ salt) * _HIGH_FACTOR) & _LOW_BITS
    return np.uintp(mixed * len(slots) >> 32)
