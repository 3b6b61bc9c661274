"""Replaces outputs safely: written beside their place, and moved in only when all are whole."""

import itertools
import json
import re
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from py4j.protocol import Py4JJavaError

from ..errors import InputError, redact, root_cause
from .storage import LocalPath, Location

SUMMARY, SUCCESS = "_summary.json", "_SUCCESS"
_MOVING_OUT, _MOVING_IN = "moving-out", "moving-in"
# Staged work older than this belongs to a run that was killed.
ABANDONED_SECONDS = 2 * 24 * 3600


def _stamp() -> str:
    return f"{int(time.time())}-{uuid.uuid4().hex[:8]}"


@dataclass(frozen=True)
class Output:
    flag: str
    place: Location
    is_file: bool
    stamp: str = field(default_factory=_stamp)

    @property
    def staging(self) -> Location:
        """A directory of this run's own, hidden from Spark's readers."""
        return self._beside(self.stamp)

    @property
    def staged(self) -> Location:
        return self.staging.child("new")

    def check(self, inputs: Iterable[Location], overwrite: bool) -> None:
        for source in inputs:
            source = source.at(source.uri)
            if self.place.holds(source) or source.holds(self.place):
                raise InputError(
                    f"{self.flag} {self.place} is, holds or lies inside the input {source}. "
                    "Choose a path outside it."
                )
        self.recover()
        if not self.place.exists():
            return
        if not overwrite:
            raise InputError(
                f"{self.flag} {self.place} exists already. Add --overwrite, or choose another path."
            )
        if not self._may_replace():
            raise InputError(
                f"{self.flag} {self.place} was not written by slabscan, so --overwrite leaves it "
                "alone. Remove it yourself, or choose another path."
            )

    def claim(self) -> None:
        """Find out now, and not after the work, whether the output can be written."""
        try:
            self.staging.child("claim").write(b"")
        except (OSError, Py4JJavaError) as error:
            raise InputError(
                f"Cannot write {self.flag} {self.place}: {root_cause(error)}. Choose another path."
            ) from None

    def recover(self) -> None:
        """Undo a swap that a killed run left halfway. A marker says which step it had reached."""
        if self._beside(_MOVING_IN).exists():
            if not self._is_whole(self.place):
                self.place.delete()
            self._beside(_MOVING_IN).delete()
        if self._beside(_MOVING_OUT).exists():
            if self._old.exists() and not self._is_whole(self.place):
                self._move_back()
            self._old.delete()
            self._beside(_MOVING_OUT).delete()

    def commit(self, summary: dict[str, Any]) -> None:
        if self.is_file and isinstance(self.place, LocalPath):
            self.staged.move_to(self.place)  # one atomic step
            return
        if not self.is_file:
            self.staged.child(SUMMARY).write(summary_text(summary))
        try:
            if self.place.exists():
                self._beside(_MOVING_OUT).write(b"")
                self._move(self.place, self._old)
            self._beside(_MOVING_IN).write(b"")
            self._move(self.staged, self.place)
        finally:
            self.recover()  # which after a whole swap only clears away the old output

    def clean_up(self) -> None:
        self.staging.delete()
        if self.place.parent is None or not self.place.parent.exists():
            return
        leftover = re.compile(re.escape(self._beside("").name) + r"(\d+)-[0-9a-f]{8}")
        for sibling in self.place.parent.children():
            match = leftover.fullmatch(sibling.name)
            if match and int(match[1]) < time.time() - ABANDONED_SECONDS:
                sibling.delete()

    @property
    def _old(self) -> Location:
        return self._beside("old")

    def _beside(self, suffix: str) -> Location:
        if self.place.parent is None:
            raise InputError(f"{self.flag} cannot be the root {self.place}. Name a path inside it.")
        return self.place.parent.child(f".{self.place.name}.slabscan-{suffix}")

    def _move(self, source: Location, target: Location) -> None:
        """Object stores move a directory file by file, so _SUCCESS must come last."""
        if self.is_file:
            source.move_to(target)
        elif isinstance(source, LocalPath):
            source.child(SUCCESS).write(b"")
            source.move_to(target)
        else:
            source.child(SUCCESS).delete()
            source.move_to(target)
            target.child(SUCCESS).write(b"")

    def _move_back(self) -> None:
        if not self.place.exists():
            self._move(self._old, self.place)
            return
        for part in self._old.children():
            if part.name != SUCCESS:
                self.place.child(part.name).delete()
                part.move_to(self.place.child(part.name))
        self.place.child(SUCCESS).write(b"")

    def _is_whole(self, location: Location) -> bool:
        return location.exists() if self.is_file else location.child(SUCCESS).exists()

    def _may_replace(self) -> bool:
        if self.is_file or not self.place.is_directory():
            return self.is_file and not self.place.is_directory()
        summary = self.place.child(SUMMARY)
        return not self.place.children() or (summary.exists() and b'"slabscan"' in summary.head(64))


def check_apart(outputs: Sequence[Output]) -> None:
    for one, other in itertools.permutations(outputs, 2):
        if one.place.holds(other.place):
            raise InputError(
                f"{other.flag} {other.place} is or lies inside {one.flag}. Give each its own path."
            )


def summary_text(summary: dict[str, Any]) -> bytes:
    return (redact(json.dumps(summary, indent=2, ensure_ascii=False)) + "\n").encode()
