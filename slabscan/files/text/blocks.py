"""A part of a text file as blocks of whole lines."""

import codecs
from collections.abc import Iterator

import pyarrow as pa

from ..formats.reader import BATCH_BYTES, FilePart


def text_blocks(part: FilePart, encoding: str) -> Iterator[str]:
    """It raises `UnicodeError` for bytes that are not of that encoding."""
    decoder, waiting = codecs.getincrementaldecoder(encoding)(), ""
    is_at_top = part.start == 0
    for chunk in _chunks(part):
        text = waiting + decoder.decode(chunk)
        text, is_at_top = text.removeprefix("\ufeff" * is_at_top), False
        # A last carriage return may be half of a line end.
        end = (text.rfind("\n") + 1) or (text.rfind("\r", 0, -1) + 1)
        if end:
            yield text[:end]
        waiting = text[end:]
    # Spark's lines come with a line feed each, and in UTF-16 the last is one too many.
    if decoder.getstate()[0] != b"\n":
        waiting += decoder.decode(b"", final=True)
    if waiting:
        yield waiting


def _chunks(part: FilePart) -> Iterator[bytes]:
    """A span holds the lines that begin in it."""
    if part.span is None:
        with pa.input_stream(part.path, compression="detect") as stream:
            yield from iter(lambda: stream.read(BATCH_BYTES), b"")
        return
    with part.path.open("rb") as file:
        if part.span.start:
            file.seek(part.span.start - 1)
            file.readline()
        while (left := part.span.stop - file.tell()) > 0:
            chunk = file.read(min(left, BATCH_BYTES))
            if not chunk:
                return
            is_cut = len(chunk) == left and not chunk.endswith(b"\n")
            yield chunk + file.readline() if is_cut else chunk
