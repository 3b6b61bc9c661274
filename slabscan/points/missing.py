"""The ways in which text says that a value is missing."""

import pyarrow as pa
import pyarrow.compute as pc

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?")
# Around a value. A byte order mark is left inside a file when several are strung together, and
# DOS ended a file with Ctrl-Z.
PADDING = " \t\r\n\u00a0\ufeff\x1a"


def is_missing(text: str) -> bool:
    return text.strip(PADDING).lower() in MISSING_WORDS


def are_missing(texts: pa.Array) -> pa.Array:
    words = pc.utf8_lower(pc.utf8_trim(texts.fill_null(""), PADDING))
    return pc.is_in(words, pa.array(MISSING_WORDS))


def first_unread(texts: pa.Array, values: pa.Array) -> str | None:
    """A text that gave no value, although it does not say that the value is missing."""
    if values.null_count == texts.null_count:
        return None
    unread = texts.filter(values.is_null())
    unread = unread.filter(pc.invert(are_missing(unread)))
    return unread[0].as_py().strip(PADDING) if len(unread) else None
