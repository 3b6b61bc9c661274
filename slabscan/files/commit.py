"""Replaces all of a job's outputs or none, wherever the job is killed.

1. A record is saved beside each output. It names all the outputs, so any one leads to the rest.
2. Each old output is moved into its staging directory.
3. The staging directories are marked as committed. The first mark is the point of no return.
4. The new outputs are moved into place if there is a mark, and the old ones if there is none.
5. The records are deleted, and then the staging directories.

Recovery is steps 4 and 5, which can be repeated from any point. They delete only inside staging
directories, and never move a file onto another.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import InputError, SlabscanError, redact, root_cause
from .outputs import STAMP, SUCCESS, Output, commit_record, hidden_beside, with_summary_files
from .storage import STORAGE_ERRORS, Location, locate, unless_denied

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_COMPARED_BYTES = 1 << 16


@dataclass(frozen=True)
class Replacement:
    """One output's part in a commit."""

    place: Location
    stamps: dict[str, str]  # of all the commit's outputs, by URI without credentials
    sizes: dict[str, dict[str, int]]  # of this output's "old" and "new" files, by name

    @classmethod
    def load(cls, place: Location) -> Replacement | None:
        record = commit_record(place)
        if not record.exists():
            return None
        try:
            saved = json.loads(record.read())
            if all(map(STAMP.fullmatch, saved["stamps"].values())):
                return cls(place, saved["stamps"], saved["sizes"])
        except ValueError, LookupError, TypeError, AttributeError:
            pass
        raise InputError(f"{record} is damaged. Check the outputs beside it, then delete it.")

    @property
    def staging(self) -> Location:
        return hidden_beside(self.place, self.stamps[_key(self.place)])

    @property
    def mark(self) -> Location:
        return self.staging.child("committed")

    def save(self) -> None:
        draft = self.staging.child("record")  # so that no kill leaves half a record
        draft.write(json.dumps({"stamps": self.stamps, "sizes": self.sizes}).encode())
        draft.move_to(commit_record(self.place))

    def move_out(self) -> None:
        if self.place.exists():
            self._move(self.place, self.staging.child("old"))

    def move_in(self, version: str) -> None:
        source, expected = self.staging.child(version), self.sizes[version]
        if source.exists():
            if not _sizes(self.place).items() <= expected.items():
                raise self._in_the_way()
            self._move(source, self.place)
            source.delete()  # files that a killed move had copied already
        is_whole = expected and self.place.is_directory() and _sizes(self.place) == expected
        if is_whole and not self.place.child(SUCCESS).exists():
            self.place.child(SUCCESS).write(b"")

    def _move(self, source: Location, target: Location) -> None:
        """An object store moves a directory file by file, so _SUCCESS must not travel with it."""
        if source.is_directory():
            source.child(SUCCESS).delete()
        self._move_missing(source, target)

    def _move_missing(self, source: Location, target: Location) -> None:
        """An object store copies and then deletes, so a killed move can leave a file in both.

        Some stores also remove an empty directory at any moment, so either may have gone since it
        was last seen.
        """
        if source.is_directory() and target.is_directory():
            for part in source.children():
                self._move_missing(part, target.child(part.name))
        elif not source.exists():
            return
        elif not target.exists():
            source.move_to(target)
        elif (
            source.is_directory()
            or target.is_directory()
            or source.head(_COMPARED_BYTES) != target.head(_COMPARED_BYTES)
        ):
            raise self._in_the_way()

    def _in_the_way(self) -> InputError:
        return InputError(
            f"A run was stopped while it replaced {self.place}, and what is there now was not "
            "written by slabscan. Move that away, and run again to get the output back."
        )


def commit(outputs: Iterable[Output], summary: dict[str, Any], overwrite: bool) -> None:
    outputs = list(outputs)
    for output in outputs:
        output.check((), overwrite)  # another run may have come first
    members = with_summary_files(outputs)
    stamps = {_key(member.place): member.stamp for member in members}
    failure = None
    try:
        for output in outputs:
            output.add_summary(summary)
        replacements = [
            Replacement(each.place, stamps, {"old": _sizes(each.place), "new": _sizes(each.staged)})
            for each in members
        ]
        for replacement in replacements:
            replacement.save()
        for replacement in replacements:
            replacement.move_out()
        replacements[0].mark.write(b"")
    except STORAGE_ERRORS as error:
        failure = root_cause(error)
    try:
        is_committed = _complete([member.place for member in members], stamps)
    except STORAGE_ERRORS as error:
        raise SlabscanError(
            f"Replacing the outputs stopped halfway: {failure or root_cause(error)}. Some may be "
            "missing until the next run with any of them, which makes them all old or all new."
        ) from None
    if not is_committed:
        raise SlabscanError(
            f"Cannot replace the outputs: {failure or 'another run is writing them'}. "
            "The earlier outputs are kept."
        )


@contextmanager
def replacing(output: Output, summary: dict[str, Any], spark: SparkSession) -> Iterator[None]:
    """One output outside a job. What is staged in here replaces it, unless that fails."""
    recover([output], spark)
    output.check((), overwrite=True)
    try:
        yield
        commit([output], summary, overwrite=True)
    finally:
        output.clean_up()


def recover(outputs: Iterable[Output], spark: SparkSession | None) -> None:
    """Finish or undo each commit that a stopped run began on any of these outputs."""
    named = {_key(each.place): each.place for each in with_summary_files(outputs)}
    for key, place in named.items():
        if not (found := Replacement.load(place)):
            continue
        if key not in found.stamps:
            raise InputError(
                f"A run was stopped while it replaced {place} under another path. Run again with "
                f"one of {', '.join(found.stamps)}, or delete {commit_record(place)} to keep "
                "this output as it is."
            )
        try:
            _complete([named.get(uri) or locate(uri, spark) for uri in found.stamps], found.stamps)
        except STORAGE_ERRORS as error:
            raise SlabscanError(
                f"A run was stopped while it replaced {', '.join(found.stamps)}, and they cannot "
                f"be recovered: {root_cause(error)}. Run again with access to all of them."
            ) from None


def is_unfinished(outputs: Iterable[Output]) -> bool:
    return any(commit_record(each.place).exists() for each in with_summary_files(outputs))


def refuse_unfinished(source: Location) -> None:
    """A reader does not recover its input, because the run that writes it may still be alive."""
    if source.parent is not None and unless_denied(commit_record(source).exists):
        raise InputError(
            f"The run that writes {source} has not finished replacing it. Wait for that run, or "
            "start it again if it was stopped."
        )


def _complete(places: Sequence[Location], stamps: dict[str, str]) -> bool:
    """Steps 4 and 5. Returns whether the outputs are the new ones."""
    unfinished = [each for each in map(Replacement.load, places) if each and each.stamps == stamps]
    unmarked = [each for each in unfinished if not each.mark.exists()]
    is_committed = len(unmarked) < len(unfinished)
    version = "new" if is_committed else "old"
    # An output without a record is either not begun or finished, and then nothing is left to move
    # anywhere. Otherwise it is out of sight, and may hold the only mark or need the others' marks.
    recorded = {_key(each.place) for each in unfinished}
    unseen = [
        _key(place)
        for place in places
        if recorded
        and _key(place) not in recorded
        and (
            not (place.exists() or hidden_beside(place, stamps[_key(place)]).exists())
            or any(each.staging.child(version).file_sizes() for each in unfinished)
        )
    ]
    if unseen:
        raise InputError(
            f"A stopped run was also replacing {', '.join(unseen)}, which cannot be found. "
            "Run again where it can be, or give up these outputs by deleting "
            f"{', '.join(str(commit_record(each.place)) for each in unfinished)}."
        )
    if is_committed:
        for replacement in unmarked:  # each needs its own once the others' records are gone
            replacement.mark.write(b"")
    # The main output comes last, since that is the one that other jobs wait for.
    for replacement in reversed(unfinished):
        replacement.move_in(version)
    for replacement in unfinished:
        commit_record(replacement.place).delete()
    for replacement in unfinished:
        replacement.staging.delete()
    return is_committed


def _key(place: Location) -> str:
    return redact(place.uri)


def _sizes(location: Location) -> dict[str, int]:
    return {name: size for name, size in location.file_sizes().items() if name != SUCCESS}
