"""What the conversion needs from the reader of any format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ...points.table import SkippedLines

# About the size of a batch, which bounds a task's memory, and of a part, which is a task's work.
BATCH_BYTES, PART_BYTES = 8 << 20, 64 << 20

Contents = Iterator[pa.RecordBatch | SkippedLines]


class FilePart(NamedTuple):
    file: int  # its number in the input
    path: Path  # the file itself, or a task's local copy
    start: int = 0  # only orders the parts of a file, the first of which has 0
    span: range | None = None  # one of the reader's `spans`, or None for all that is at the path


class Selection(NamedTuple):
    """What the user has asked for, from a file that holds several tables."""

    layer: str | None = None
    coordinates: tuple[str, ...] = ()
    other_columns: tuple[str, ...] = ()
    has_header: bool | None = None


@dataclass(frozen=True)
class FileReader(ABC):
    """It knows one file, and is sent to the tasks that read the file's parts."""

    name: str  # for messages
    schema: pa.Schema

    @abstractmethod
    def read(self, part: FilePart) -> Contents:
        """Batches with the columns of the schema, in types that can be cast to its own."""

    def spans(self) -> Sequence[range | None]:
        """The parts that can be read side by side, in bytes, rows or whatever suits the format."""
        return [None]

    @property
    def geo(self) -> dict[str, Any] | None:
        """GeoParquet's metadata for these rows."""
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        return ()


class ReadAgain(Exception):
    """The reader has met something that the top of the file did not show. This one can read it."""

    def __init__(self, reader: FileReader) -> None:
        super().__init__(reader)
        self.reader = reader


def ranges(count: int, step: int) -> list[range]:
    """There is always one, so that an empty file is read too."""
    step = max(1, step)
    return [range(start, min(start + step, count)) for start in range(0, max(count, 1), step)]
