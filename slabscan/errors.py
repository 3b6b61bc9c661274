"""The errors that users see. Each names its cause and a remedy, and holds no credentials."""

import re

_USER_INFO = re.compile(r"(?<=://)(?:[^\s/@:]*:\S*|[^\s/@]+)@")
_AZURE_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[\w$-]+@", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"([?&;][\w.-]*(?:sig|signature|password|pwd|secret|token|key|credential)\w*=)[^\s&;'\"]+",
    re.IGNORECASE,
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_LONGEST_QUOTED = 80
# The flags that are keywords in Python too, each with a pattern for its value.
_KEYWORDS = re.compile(
    r"(?<![\w'-])--(metric|prefix|decimal|date-format|slabs|scale|time|within|where|previous"
    r"|algorithm|device|kernel|weight|selection|eps|max-eps|min-eps|min-pts|min-cluster-size)\b"
    r"(?: (haversine|euclidean|hdbscan|cuda|comma|point|dmy|mdy|ymd|\w+_"
    r"|\d+(?:\.\d+)?(?:e[-+]\d+)?|'%[^']*')(?!\w))?"
)


def quoted(text: str) -> str:
    """The user's text for a message: short, on one line, and harmless to a terminal."""
    cut = text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}..."
    shown = _escaped(cut).replace("\n", "\\n")
    return f"'{shown}'" + " (with a terminal's colour codes)" * ("\x1b[" in text)


def in_python_terms(message: str) -> str:
    """Messages name flags. For a caller in Python, --metric haversine is metric="haversine"."""

    def as_keyword(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), (flag[2] or "").strip("'")
        if not value:
            return f"`{name}`"
        return f"{name}={value}" if value[0].isdigit() else f'{name}="{value}"'

    return _KEYWORDS.sub(as_keyword, message)


def _escaped(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def redact(text: str) -> str:
    """Mask the credentials of any URI in the text."""
    containers = {match.end() for match in _AZURE_CONTAINER.finditer(text)}
    text = _USER_INFO.sub(lambda match: match[0] if match.end() in containers else "***@", text)
    return _SECRET_PARAMETER.sub(r"\1***", text)


def root_cause(error: Exception) -> str:
    """The innermost message of an error, which from the JVM comes with pages of stack."""
    text = str(error).strip() or type(error).__name__
    messages = re.findall(
        r"^(?:Caused by)?[: ]*[\w.$]*(?:Error|Exception)\w*: (.+)$", text, re.MULTILINE
    )
    return (messages[-1] if messages else text.splitlines()[0])[:500]


class SlabscanError(Exception):
    """The job could not be done."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(_escaped(redact(message)))

    @property
    def message(self) -> str:
        """In the command line's terms."""
        return self.args[0]

    def __str__(self) -> str:
        return in_python_terms(self.message)


class InputError(SlabscanError, ValueError):
    """The arguments or the data are wrong."""

    exit_status = 2


class PartitioningError(SlabscanError):
    """The data cannot be cut as asked, or into slabs that fit an executor."""

    exit_status = 3
