"""LAS and LAZ point clouds, through laspy."""

from dataclasses import dataclass
from pathlib import Path

import laspy
import lazrs  # noqa: F401 (without it, laspy would fail only at the first LAZ file)
import numpy as np
import pyarrow as pa

from ...errors import InputError
from .arrays import as_arrow
from .reader import BATCH_BYTES, PART_BYTES, Contents, FilePart, FileReader, Selection, ranges

# The stored integers, which x, y and z replace with scale and offset applied.
_RAW_COORDINATES = ("X", "Y", "Z")
# LAZ is compressed in chunks of this many points, and a seek into a chunk decodes its beginning.
_CHUNK_POINTS = 50_000


@dataclass(frozen=True)
class LasReader(FileReader):
    points: int
    point_bytes: int

    def spans(self) -> list[range]:
        chunks = max(1, PART_BYTES // self.point_bytes // _CHUNK_POINTS)
        return ranges(self.points, chunks * _CHUNK_POINTS)

    def read(self, part: FilePart) -> Contents:
        span = range(self.points) if part.span is None else part.span
        # One thread, because Spark runs a task on each core.
        with laspy.open(part.path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
            if span.start:
                file.seek(span.start)
            for batch in ranges(len(span), BATCH_BYTES // self.point_bytes):
                points = file.read_points(len(batch))
                if len(points) < len(batch):
                    raise InputError(
                        f"{self.name} ends before the {self.points:,} points that its header "
                        "promises. Copy or download it again."
                    )
                yield _as_batch(points)


def describe(path: Path, name: str, selection: Selection) -> LasReader:
    with laspy.open(path, read_evlrs=False) as file:
        header = file.header
    schema = _as_batch(laspy.ScaleAwarePointRecord.zeros(0, header=header)).schema
    return LasReader(name, schema, header.point_count, header.point_format.size)


def _as_batch(points: laspy.ScaleAwarePointRecord) -> pa.RecordBatch:
    others = [name for name in points.point_format.dimension_names if name not in _RAW_COORDINATES]
    names = ["x", "y", "z", *others]
    return pa.record_batch([as_arrow(np.asarray(points[name])) for name in names], names)
