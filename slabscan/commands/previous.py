"""Finds the model that --previous names."""

from fnmatch import fnmatchcase

from ..engine.failures import blaming
from ..errors import InputError
from ..files.commit import refuse_unfinished
from ..files.outputs import commit_record
from ..files.storage import Location, locate
from .job import MODEL, Job


def find_previous(job: Job, path: str) -> Location | None:
    """Of a pattern's matches, the last by name before the model that is to be saved.

    So a night that is run again takes the model that it took before. None for the first night.
    """
    named, saved = locate(path, job.spark), job.outputs.get(MODEL)
    found: Location | None = named
    with blaming(path):
        if "*" in path and not named.exists():
            is_in_series = saved is not None and fnmatchcase(saved.place.uri, named.uri)
            places = sorted(_matches(named), key=lambda place: place.uri)
            if saved and is_in_series:
                places = [place for place in places if place.uri < saved.place.uri]
            if not places and not is_in_series:
                raise InputError(
                    f"--previous {path} matches no model. Check the pattern. For a first run, "
                    f"give {MODEL} a path that it matches."
                )
            found = places[-1] if places else None
        if found:
            refuse_unfinished(found)
            for output in job.outputs.values():
                if output is not saved or output.place.uri != found.uri:
                    output.check([found], job.overwrite)
    return found


def _matches(pattern: Location) -> list[Location]:
    """A model whose commit was killed may be missing, and must not be passed over unseen."""
    suffix = commit_record(pattern).name.removeprefix(f".{pattern.name}")
    unfinished = [
        record.at(f"{record.uri.rpartition('/')[0]}/{record.name[1 : -len(suffix)]}")
        for record in commit_record(pattern).matches()
    ]
    return [place for place in pattern.matches() if not place.name.startswith(".")] + unfinished
