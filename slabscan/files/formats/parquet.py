"""Parquet with types that Spark refuses, such as float16 and times in nanoseconds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..arrow_types import spark_type
from ..geoparquet import geo_metadata
from .reader import BATCH_BYTES, Contents, FilePart, FileReader, ReadAgain, Selection, ranges

_MOST_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class ParquetReader(FileReader):
    row_groups: int
    batch_rows: int
    stored_geo: dict[str, Any] | None
    as_text: tuple[str, ...] = ()

    def spans(self) -> list[range]:
        return ranges(self.row_groups, 1)

    def read(self, part: FilePart) -> Contents:
        with _opened(part.path) as file:
            for batch in file.iter_batches(self.batch_rows, part.span, use_threads=False):
                self._check_nothing_is_lost(batch)
                yield batch

    @property
    def geo(self) -> dict[str, Any] | None:
        return self.stored_geo

    @property
    def notes(self) -> tuple[str, ...]:
        why = "since Spark's times cannot hold its nanoseconds"
        return tuple(f"Column '{name}' is written as text, {why}." for name in self.as_text)

    def _check_nothing_is_lost(self, batch: pa.RecordBatch) -> None:
        for place, (field, values) in enumerate(zip(self.schema, batch.columns, strict=True)):
            if "timestamp[ns" not in str(field.type):
                continue
            try:
                values.cast(spark_type(field.type))
            except pa.ArrowInvalid:
                text = field.with_type(spark_type(field.type, nanoseconds_as_text=True))
                schema, as_text = self.schema.set(place, text), (*self.as_text, field.name)
                raise ReadAgain(replace(self, schema=schema, as_text=as_text)) from None


def describe(path: Path, name: str, selection: Selection) -> ParquetReader:
    with _opened(path) as file:
        footer, schema = file.metadata, file.schema_arrow.remove_metadata()
    size = sum(footer.row_group(n).total_byte_size for n in range(footer.num_row_groups))
    batch_rows = max(1, min(_MOST_BATCH_ROWS, footer.num_rows * BATCH_BYTES // max(size, 1)))
    return ParquetReader(name, schema, footer.num_row_groups, batch_rows, geo_metadata(footer))


def _opened(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us", pre_buffer=False)
