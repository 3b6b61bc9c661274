"""The errors that users see. Each names its cause and a remedy, and holds no credentials."""

import re

_USER_INFO = re.compile(r"(?<=://)(?:[^\s/@:]*:\S*|[^\s/@]+)@")
_AZURE_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[\w$-]+@", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"([?&;][\w.-]*(?:sig|signature|password|pwd|secret|token|key|credential)\w*=)[^\s&;'\"]+",
    re.IGNORECASE,
)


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
        super().__init__(redact(message))


class InputError(SlabscanError, ValueError):
    """The arguments or the data are wrong."""

    exit_status = 2


class PartitioningError(SlabscanError):
    """The data cannot be cut as asked, or into slabs that fit an executor."""

    exit_status = 3
