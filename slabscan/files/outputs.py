"""One output of a job: where it is staged, and whether it may replace what is in its place."""

import itertools
import json
import re
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError, redact, root_cause
from .storage import STORAGE_ERRORS, Location

SUMMARY, FILE_LIST, SUCCESS = "_summary.json", "_files.txt", "_SUCCESS"
STAMP = re.compile(r"(\d+)-[0-9a-f]{8}")
# Staged work older than this belongs to a run that was killed.
ABANDONED_SECONDS = 2 * 24 * 3600
# Release 0.1.0 and `Model.save` write no file list, so their files are known by their names.
_UNLISTED_FILE = re.compile(r"((core_points|settings|births)/)?(part-\d.*|_SUCCESS|_summary\.json)")


def _stamp() -> str:
    return f"{int(time.time())}-{uuid.uuid4().hex[:8]}"


def hidden_beside(place: Location, suffix: str) -> Location:
    """Spark's readers skip a name that starts with a dot."""
    if place.parent is None:
        raise InputError(f"An output cannot be the root {place}. Name a path inside it.")
    return place.parent.child(f".{place.name}.slabscan-{suffix}")


def commit_record(place: Location) -> Location:
    """A file that exists only while a commit of this output is unfinished."""
    return hidden_beside(place, "commit")


@dataclass(frozen=True)
class Output:
    flag: str
    place: Location
    is_file: bool
    stamp: str = field(default_factory=_stamp)
    summary_file: SummaryFile | None = None

    @staticmethod
    def at(flag: str, place: Location, is_file: bool) -> Output:
        """The main output always has a summary, which lies beside it if it cannot lie inside."""
        if not (is_file and flag == "--output"):
            return Output(flag, place, is_file)
        beside = SummaryFile(f"{flag}'s summary", place.at(f"{place.uri}.summary.json"), True)
        return Output(flag, place, is_file, summary_file=beside)

    @property
    def staging(self) -> Location:
        """A directory of this run's own."""
        return hidden_beside(self.place, self.stamp)

    @property
    def staged(self) -> Location:
        return self.staging.child("new")

    def check(self, inputs: Sequence[Location], overwrite: bool) -> None:
        for source in inputs:
            source = source.at(source.uri)
            if self.place.holds(source) or source.holds(self.place):
                raise InputError(
                    f"{self.flag} {self.place} is, holds or lies inside the input {source}. "
                    "Choose a path outside it."
                )
        # Release 0.1.0 did not record which files were its own, so only the user can tell.
        if (earlier := hidden_beside(self.place, "old")).exists():
            raise InputError(
                f"A killed run left the earlier {self.flag} in {earlier}. "
                f"Move it back to {self.place}, or delete it."
            )
        if self.place.exists():
            self._check_replaceable(overwrite)
        if self.summary_file:
            self.summary_file.check(inputs, overwrite)

    def claim(self) -> None:
        """Find out now, and not after the work, whether the output can be written."""
        try:
            self.staging.child("claim").write(b"")
        except STORAGE_ERRORS as error:
            raise InputError(
                f"Cannot write {self.flag} {self.place}: {root_cause(error)}. Choose another path."
            ) from None

    def add_summary(self, summary: dict[str, Any]) -> None:
        """Complete what is staged. A directory also lists its files, to tell them from others'."""
        if self.summary_file:
            self.summary_file.staged.write(_as_json(summary))
        if not self.is_file:
            self.staged.child(SUMMARY).write(_as_json(summary))
            names = {*self.staged.file_sizes(), FILE_LIST, SUCCESS}
            self.staged.child(FILE_LIST).write("".join(f"{n}\n" for n in sorted(names)).encode())

    def clean_up(self) -> None:
        """Never fails: that would hide the job's own result, and a later run tries again."""
        if self.summary_file:
            self.summary_file.clean_up()
        with suppress(*STORAGE_ERRORS):
            if commit_record(self.place).exists():
                return  # the recovery needs what is staged
            self.staging.delete()
            prefix = hidden_beside(self.place, "").name
            for sibling in self.place.parent.children() if self.place.parent else ():
                stamp = sibling.name.startswith(prefix) and STAMP.fullmatch(
                    sibling.name, len(prefix)
                )
                if stamp and int(stamp[1]) < time.time() - ABANDONED_SECONDS:
                    sibling.delete()

    def _check_replaceable(self, overwrite: bool) -> None:
        if not overwrite:
            raise InputError(
                f"{self.flag} {self.place} exists already. Add --overwrite, or choose another path."
            )
        if foreign := self._foreign_part():
            raise InputError(
                f"{foreign} was not written by slabscan, so {self.flag} is not overwritten. "
                "Remove it yourself, or choose another path."
            )

    def _foreign_part(self) -> Location | None:
        """Something that replacing the output would delete, and that slabscan did not write."""
        if self.is_file == self.place.is_directory():
            return self.place
        if self.is_file or not self.place.children():
            return None
        if not (_is_summary(self.place.child(SUMMARY)) or _is_model(self.place)):
            return self.place
        names = sorted(self.place.file_sizes())
        if FILE_LIST in names:
            listed = set(self.place.child(FILE_LIST).read().decode(errors="replace").splitlines())
            foreign = (name for name in names if name not in listed)
        else:
            foreign = (name for name in names if not _UNLISTED_FILE.fullmatch(name))
        return next(map(self.place.child, foreign), None)


class SummaryFile(Output):
    """The user did not name this file, so --overwrite does not decide whether it is replaced."""

    def _check_replaceable(self, overwrite: bool) -> None:
        if not _is_summary(self.place):
            raise InputError(
                f"{self.place} was not written by slabscan, and {self.flag} would replace it. "
                "Remove it yourself, or choose another path."
            )


def with_summary_files(outputs: Iterable[Output]) -> list[Output]:
    return [each for output in outputs for each in (output, output.summary_file) if each]


def check_apart(outputs: Sequence[Output]) -> None:
    for one, other in itertools.permutations(with_summary_files(outputs), 2):
        if one.place.holds(other.place):
            raise InputError(
                f"{other.flag} {other.place} is or lies inside {one.flag}. Give each its own path."
            )


def _is_summary(file: Location) -> bool:
    return file.exists() and not file.is_directory() and b'"slabscan"' in file.head(64)


def _is_model(directory: Location) -> bool:
    """One that was saved from Python has no summary."""
    settings = directory.child("settings")
    files = settings.children() if settings.is_directory() else []
    return any(not f.is_directory() and f.head(17) == b'{"format_version"' for f in files)


def _as_json(summary: dict[str, Any]) -> bytes:
    return (redact(json.dumps(summary, indent=2, ensure_ascii=False)) + "\n").encode()
