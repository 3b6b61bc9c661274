"""Brings the parts of the input's files to the tasks, as paths that a library can open.

A task opens a mounted file itself. Only Spark has the credentials for any other file system, so
there Spark reads the bytes, and the task writes them to a temporary file.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ..engine.records import ArrowBatches
from ..errors import InputError
from .formats.reader import FilePart
from .listing import sidecars
from .storage import Location

_MOST_COPIED_BYTES = 2**31 - 2**20


@dataclass(frozen=True)
class Transport:
    rows: DataFrame  # in the order of the parts, where there is one file
    # In a task: the parts that its rows stand for. Each is valid until the next is asked for.
    parts: Callable[[ArrowBatches], Iterator[FilePart]]


def mounted(spark: SparkSession, parts: Sequence[FilePart], tasks: int) -> Transport:
    return Transport(spark.range(len(parts), numPartitions=tasks), partial(_listed, tuple(parts)))


def whole_files(spark: SparkSession, files: Sequence[Location]) -> Transport:
    """Each file with its sidecars. A task holds one file in memory at a time."""
    owners = {each.uri: n for n, file in enumerate(files) for each in (file, *sidecars(file))}
    places = [files[0].at(uri) for uri in owners]
    for place in places:
        if place.size() > _MOST_COPIED_BYTES:
            raise InputError(
                f"{place} is over 2 GB, which is the limit for this format on a file system that "
                "is not mounted. Split it, or copy it to a mounted one."
            )
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    rows = reader.load([place.literal for place in places]).select("path", "content")
    if len(owners) > len(files):
        # A file and its sidecars differ only in their endings, and must reach one task together.
        stem = F.regexp_replace("path", r"\.[^./]*$", "")
        rows = rows.repartition(len(files), stem).sortWithinPartitions(stem)
    return Transport(rows, partial(_copied_files, owners, [file.name for file in files]))


def text_lines(
    spark: SparkSession, files: Sequence[Location], can_split: Sequence[bool]
) -> Transport:
    """Spark splits a large file between lines, whatever its size."""

    def lines(some: list[Location], start: str) -> DataFrame:
        paths = [file.literal for file in some]
        text = spark.read.text(paths, lineSep="\n", recursiveFileLookup=True)
        return text.selectExpr("_metadata.file_path", f"{start} AS start", "cast(value AS binary)")

    by_kind = defaultdict(list)
    for file, is_splittable in zip(files, can_split, strict=True):
        by_kind[is_splittable].append(file)
    scans = [lines([file], "0L").coalesce(1) for file in by_kind[False]]
    if by_kind[True]:
        scans.append(lines(by_kind[True], "_metadata.file_block_start"))
    numbers = {file.uri: number for number, file in enumerate(files)}
    return Transport(reduce(DataFrame.union, scans), partial(_copied_lines, numbers))


def _listed(parts: Sequence[FilePart], batches: ArrowBatches) -> Iterator[FilePart]:
    return (parts[number] for batch in batches for number in batch[0].to_pylist())


def _copied_files(
    owners: dict[str, int], names: list[str], batches: ArrowBatches
) -> Iterator[FilePart]:
    rows = (row for batch in batches for row in zip(batch[0].to_pylist(), batch[1], strict=True))
    for number, theirs in groupby(rows, lambda row: _look_up(owners, row[0])):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, names[number])
            for uri, content in theirs:
                path.with_suffix(PurePosixPath(uri).suffix).write_bytes(content.as_buffer())
            yield FilePart(number, path)


def _copied_lines(numbers: dict[str, int], batches: ArrowBatches) -> Iterator[FilePart]:
    for (uri, start), runs in groupby(_runs(batches), lambda run: run[0]):
        with tempfile.NamedTemporaryFile() as copy:
            for _, lines in runs:
                one_list = pa.ListArray.from_arrays([0, len(lines)], lines.cast(pa.binary()))
                copy.write(pc.binary_join(one_list, pa.scalar(b"\n"))[0].as_buffer())
                copy.write(b"\n")
            copy.flush()
            yield FilePart(_look_up(numbers, uri), Path(copy.name), start)


def _runs(batches: ArrowBatches) -> Iterator[tuple[tuple[str, int], pa.Array]]:
    """Consecutive lines of one split."""
    for uris, starts, lines in (batch.columns for batch in batches if len(batch)):
        changes = pc.or_(pc.not_equal(uris[1:], uris[:-1]), pc.not_equal(starts[1:], starts[:-1]))
        firsts = [0, *(np.flatnonzero(changes) + 1).tolist()]
        for first, stop in zip(firsts, [*firsts[1:], len(lines)], strict=True):
            yield (uris[first].as_py(), starts[first].as_py()), lines[first:stop]


def _look_up(by_uri: dict[str, int], uri: str) -> int:
    """Some versions of Spark escape the URIs that they list."""
    return by_uri[unquote(uri)] if unquote(uri) in by_uri else by_uri[uri]
