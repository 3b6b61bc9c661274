"""Labels on their way back from the slabs to the rows that they belong to."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .mail import Mail
from .messages import Kind, Message
from .pieces import Piece

# A code is twice the cluster, plus one for a core point; or one of these.
NOISE, MISSING, ABSENT = -2, -4, -6
MAX_CLUSTERS = 2**30 - 1

# A position is a file or partition above these bits, and a row of it below.
ROW_BITS = 33
RUN_BITS = 19
ROWS_PER_PARTITION = 3_000_000


class Labels(NamedTuple):
    keys: NDArray[np.integer]  # hashes, or positions less `run`
    codes: NDArray[np.int32]
    slab: int | None = None  # whose local clusters these are; None if counted across all slabs
    run: int = 0


class Twins(NamedTuple):
    """Rows that take the label of an identical row of their run, both by position less `run`."""

    keys: NDArray[np.uint32]
    originals: NDArray[np.uint32]
    run: int


def encode(clusters: NDArray[np.integer], is_core: NDArray[np.bool_]) -> NDArray[np.int32]:
    return clusters.astype(np.int32) << 1 | is_core


@dataclass(frozen=True)
class Homes:
    """Which partition gathers a label. Labels by position go home a run of rows at a time."""

    count: int
    by_position: bool
    runs: NDArray[np.int64] | None = None  # their first positions, sorted; None for even runs

    @classmethod
    def for_rows(cls, rows: int, cores: int, by_position: bool, pieces: Sequence[Piece]) -> "Homes":
        runs = np.sort([piece.position for piece in pieces]) if pieces else None
        waves = math.ceil(rows / ROWS_PER_PARTITION / cores)
        count = min(waves * cores, rows >> RUN_BITS if runs is None else len(runs))
        return cls(max(1, count), by_position, runs)

    def split(self, keys: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.intp] | slice]]:
        """Each run, or each partition for hashes, with the keys that belong to it."""
        if not len(keys):
            return
        if self.by_position:
            first, last = self._run_of(np.array([keys.min(), keys.max()]))
            if first == last:
                yield int(first), slice(None)
                return
        parts = self._run_of(keys[:, 0]) if self.by_position else self._partition_of(keys[:, 0])
        order = np.argsort(parts, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            yield int(parts[chosen[0]]), chosen

    def send(self, keys: NDArray, codes: NDArray, slab: int | None = None) -> Iterator[Message]:
        for part, chosen in self.split(keys):
            if self.by_position:
                offsets = (keys[chosen, 0] - part).astype(np.uint32)
                yield self.message(Labels(offsets, codes[chosen], slab, part))
            else:
                yield self.message(Labels(keys[chosen], codes[chosen], slab))

    def message(self, labels: Labels | Twins) -> Message:
        if not self.by_position:
            address = self._partition_of(labels.keys[:1, 0])[0]
        elif self.runs is None:
            address = (labels.run >> ROW_BITS) + (labels.run % 2**ROW_BITS >> RUN_BITS)
        else:
            address = np.searchsorted(self.runs, labels.run)
        return Message(Kind.LABELS, labels, int(address) % self.count)

    def _run_of(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        if self.runs is None:
            return positions >> RUN_BITS << RUN_BITS
        return self.runs[np.searchsorted(self.runs, positions, "right") - 1]

    def _partition_of(self, hashes: NDArray) -> NDArray:
        return (hashes % self.count).astype(np.min_scalar_type(self.count))


class Renumbering(NamedTuple):
    offsets: NDArray[np.int64]  # by slab: how many local clusters the earlier slabs have
    numbers: NDArray[np.int32]  # by local cluster

    def final_codes(self, labels: Labels) -> NDArray[np.int32]:
        first = 0 if labels.slab is None else self.offsets[labels.slab]
        if first >= len(self.numbers):
            return labels.codes
        numbers = self.numbers[first:].take(labels.codes >> 1, mode="clip")
        return np.where(labels.codes < 0, labels.codes, numbers << 1 | labels.codes & 1)

    def codes_by_run(self, parts: Iterable[Labels | Twins]) -> Iterator[tuple[int, NDArray]]:
        """Each run's final codes, in the order of its rows."""
        runs = defaultdict(list)
        for part in parts:
            runs[part.run].append(part)
        for run, theirs in runs.items():
            codes = np.full(max(int(part.keys.max()) for part in theirs) + 1, ABSENT, np.int32)
            for labels in (part for part in theirs if isinstance(part, Labels)):
                codes[labels.keys] = self.final_codes(labels)
            for twins in (part for part in theirs if isinstance(part, Twins)):
                codes[twins.keys] = codes[twins.originals]
            yield run, codes


NO_RENUMBERING = Renumbering(np.empty(0, np.int64), np.empty(0, np.int32))


@dataclass(frozen=True)
class Labelling:
    """The label of every row, not yet attached to it."""

    mail: Mail
    homes: Homes
    renumbering: Renumbering
    rows: int

    def at_home(self) -> Mail:
        return self.mail.delivered(self.homes.count, Kind.LABELS)
