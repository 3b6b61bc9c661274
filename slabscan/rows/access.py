"""What the pipeline needs from a table: its points, and a way to put their labels back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from ..engine.caches import Caches
from ..engine.driver_shuffle import DriverStage
from ..engine.records import ArrowBatches
from ..engine.shuffle import Stage
from ..points.batch import PointBatch
from ..points.reader import PointReader
from .labels import LabelColumn, Labelling, LabelPartitioner

# Copies of a point within a block of this many rows have one key, and so can travel as one point.
BLOCK_ROWS = 1 << 13

ScanTask = Callable[[Iterator[PointBatch]], Iterable[object]]


class RowAccess(ABC):
    name: str  # for the summary
    reader: PointReader
    rows: int  # as counted before the first scan
    partitioner: LabelPartitioner
    is_on_driver = False

    def scan(self, task: ScanTask, one_in: int = 1) -> Stage:
        """Give the points to the task, partition by partition.

        With `one_in`, only the points whose fingerprint is a multiple of it, and with any keys.
        """
        return self.scan_arrow(partial(_read_points, self.reader, one_in, task), one_in)

    @abstractmethod
    def scan_arrow(self, task: Callable[[ArrowBatches], Iterable[object]], one_in: int) -> Stage:
        """Give the reader's columns to the task. It may get more rows than `one_in` asks for."""

    @abstractmethod
    def collect_arrow(self) -> list[pa.RecordBatch]:
        """The reader's columns of all the rows."""

    @abstractmethod
    def label(
        self, labelling: Labelling, columns: dict[str, LabelColumn], caches: Caches
    ) -> DataFrame:
        """The rows with these further columns. If the job has an output, they are written there.

        The result reads no cache but those in `caches`.
        """


class OnDriver(RowAccess):
    """A table so small that its points are brought to the driver, where all the tasks then run."""

    is_on_driver = True

    def __init__(self, access: RowAccess) -> None:
        self.name = f"{access.name}, on the driver"
        self.reader, self.rows, self.partitioner = access.reader, access.rows, access.partitioner
        self._access, self._batches = access, access.collect_arrow()

    def scan_arrow(self, task: Callable[[ArrowBatches], Iterable[object]], one_in: int) -> Stage:
        return DriverStage(list(task(iter(self._batches))))

    def collect_arrow(self) -> list[pa.RecordBatch]:
        return self._batches

    def label(
        self, labelling: Labelling, columns: dict[str, LabelColumn], caches: Caches
    ) -> DataFrame:
        return self._access.label(labelling, columns, caches)


def _read_points(
    reader: PointReader, one_in: int, task: ScanTask, batches: ArrowBatches
) -> Iterable[object]:
    return task(reader.read(batches, one_in))
