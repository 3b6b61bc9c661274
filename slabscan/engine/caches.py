"""The DataFrames that a run has cached, and how they are freed.

Python's garbage collector cannot tell when they are no longer needed: a join or a temporary view
still reads them after the last Python reference has gone. So they stay until they are released.
"""

import contextlib
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

# A row takes up to 50 bytes in the caches, which may have a quarter of the heap.
_HEAP_BYTES_PER_ROW = 200

_unreleased: set[Caches] = set()
_by_result: WeakKeyDictionary[DataFrame, Caches] = WeakKeyDictionary()


class Caches:
    def __init__(self, level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> None:
        self._frames: list[DataFrame] = []
        self._level = level

    @classmethod
    def for_rows(cls, rows: int, heap: int) -> Caches:
        """On disk if they could fill a heap of that many bytes.

        Spark would spill the rest by itself, but Java's collector never moves large arrays, and a
        heap that is strewn with them has no room for the next one.
        """
        return cls(StorageLevel.DISK_ONLY) if rows * _HEAP_BYTES_PER_ROW > heap else cls()

    def __enter__(self) -> Caches:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def keep(self, frame: DataFrame) -> DataFrame:
        """Serverless platforms refuse to cache. There Spark computes the frame for each use."""
        with contextlib.suppress(PySparkException):
            self._frames.append(frame.persist(self._level))
            _unreleased.add(self)
        return frame

    def materialise(self, frame: DataFrame) -> None:
        """Cache the frame and compute it now, so that the caches that it reads can go."""
        self.keep(frame)
        if self._frames and self._frames[-1] is frame:
            frame.write.format("noop").mode("overwrite").save()

    def belonging_to(self, result: DataFrame) -> DataFrame:
        """Let `caches_of` find these by the DataFrame that the user gets."""
        _by_result[result] = self
        return result

    def release(self) -> None:
        _unreleased.discard(self)
        while self._frames:
            # The session may have stopped, and its caches with it.
            with contextlib.suppress(Exception):
                self._frames.pop().unpersist()

    @contextlib.contextmanager
    def released_on_error(self) -> Iterator[Caches]:
        try:
            yield self
        except BaseException:
            self.release()
            raise


def caches_of(result: DataFrame) -> Caches | None:
    return _by_result.get(result)


def release_all() -> None:
    for caches in list(_unreleased):
        caches.release()
