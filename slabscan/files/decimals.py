"""Tells a decimal comma from a comma between thousands."""

import re
from collections.abc import Iterable

from ..errors import InputError

_GROUPING_SPACE = re.compile("[ \u00a0\u202f\u2019]")
_NUMBER = re.compile(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(_GROUPING_SPACE.sub("", value)))


def decimal_mark(values: Iterable[str]) -> str | None:
    """None where the numbers are plain, with a point and no grouping."""
    numbers = set(filter(is_number, values))
    if not any("," in number or _GROUPING_SPACE.search(number) for number in numbers):
        return None
    proofs = {_proven_mark(_GROUPING_SPACE.sub("", number)): number for number in sorted(numbers)}
    if "," in proofs and "." in proofs:
        raise InputError(
            f"The input mixes decimal marks, as in '{proofs[',']}' and '{proofs['.']}'. "
            "Save it with one kind."
        )
    doubtful = next((number for number in sorted(numbers) if "," in number), None)
    if doubtful and "," not in proofs and "." not in proofs:
        raise InputError(
            f"In '{doubtful}' the comma may mark decimals or thousands. "
            "Say which with --decimal comma or --decimal point."
        )
    return "," if "," in proofs else "."


def _proven_mark(number: str) -> str | None:
    marks = re.findall("[.,]", number)
    if not marks or _EITHER_WAY.fullmatch(number):
        return None
    is_repeated = marks.count(marks[-1]) > 1  # and so no decimal mark
    return {".": ",", ",": "."}[marks[-1]] if is_repeated else marks[-1]
