"""Row groups of Parquet files on a mounted file system, read with Arrow."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 16 << 20
_CRC_MAGIC, _CRC_HEADER_BYTES, _CRC_CHUNKS_PER_READ = b"crc\0", 8, 2048


class RowGroupRange(NamedTuple):
    path: Path
    row_groups: range
    rows: int
    size: int  # in bytes, uncompressed
    span: range  # the bytes of the file that this range answers for

    def open(self) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.path, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20
        )

    def read(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        batch_rows = max(1, min(_BATCH_ROWS, self.rows * _BATCH_BYTES // max(self.size, 1)))
        try:
            with self.open() as file:
                yield from file.iter_batches(
                    batch_rows, self.row_groups, columns, use_threads=False
                )
        except (pa.ArrowInvalid, OSError, IndexError) as error:
            self.verify_checksums()
            raise InputError(
                f"Cannot read {self.path}: {error}. Restore the file, or run the job again if the "
                "input has changed."
            ) from None

    def verify_checksums(self) -> None:
        """Hadoop keeps a CRC-32 of every few hundred bytes beside a file, and Spark checks them."""
        crc_path = self.path.with_name(f".{self.path.name}.crc")
        if not crc_path.exists() or not self.path.exists():
            return
        with crc_path.open("rb") as crc_file, self.path.open("rb") as file:
            header = crc_file.read(_CRC_HEADER_BYTES)
            if not header.startswith(_CRC_MAGIC):
                return  # Hadoop ignores such a file too
            step = int.from_bytes(header[len(_CRC_MAGIC) :], "big")
            first = self.span.start // step
            crc_file.seek(_CRC_HEADER_BYTES + 4 * first)
            file.seek(first * step)
            while file.tell() < self.span.stop:
                content = memoryview(file.read(_CRC_CHUNKS_PER_READ * step))
                found = [zlib.crc32(content[at : at + step]) for at in range(0, len(content), step)]
                if not found or np.array(found, ">u4").tobytes() != crc_file.read(4 * len(found)):
                    raise InputError(
                        f"{self.path} does not match its checksums in {crc_path.name}. Restore "
                        "the file or, if it was replaced on purpose, delete the checksums."
                    )
