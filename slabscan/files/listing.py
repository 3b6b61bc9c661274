"""Which files at the input's path hold its data, and what their directories say about them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..errors import InputError
from .storage import LocalPath, Location, ancestors, unless_denied

_SHAPEFILE_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
# Indexes and descriptions, which GIS tools leave beside a file of the same name.
_INDEXES = (".qix", ".sbn", ".sbx", ".qmd", ".qpj", ".lax", ".xml", ".gpkg-wal", ".gpkg-shm")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Partition = dict[str, str | None]


def mounted_files(places: Iterable[Location]) -> tuple[Path, ...]:
    """The data files in the order in which Spark lists them, if Python can open them all.

    Spark skips the files in a subdirectory that is no partition, so those are left to Spark.
    """
    paths: list[Path] = []
    for place in places:
        if not isinstance(place, LocalPath):
            return ()
        found = [Path(str(file)) for file in data_files([place])]
        if any(place.path not in (path, path.parent) for path in found):
            return ()
        paths += found
    return tuple(paths)


def _is_hidden(name: str) -> bool:
    """As Spark has it. A partition's name may begin with an underscore."""
    is_unfinished = name.endswith("._COPYING_")
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or is_unfinished


def data_files(places: Iterable[Location], given: bool = True) -> Iterator[Location]:
    for place in places:
        is_hidden = _is_hidden(place.name)
        if place.is_directory() and (given or not is_hidden):
            yield from data_files(place.children(), given=False)
        elif not is_hidden and not place.is_directory() and place.size():
            yield place
        elif given and is_hidden and place.size() and len(list(places)) == 1:
            raise InputError(f"Spark skips files whose names begin like {place.name}. Rename it.")


def refuse_table_formats(places: Sequence[Location]) -> None:
    """Their directories keep deleted rows, and only the table's log tells those apart."""
    for directory in {each.uri: each for place in places for each in ancestors(place)}.values():
        if kind := _table_format(directory):
            raise InputError(
                f"{directory} is a {kind.title()} table, and its plain files would bring back "
                f"deleted rows. Read it with --format {kind} or --table, with {kind.title()}'s "
                "package on Spark."
            )


def _table_format(directory: Location) -> str | None:
    """Credentials may end at the input's prefix, and a directory's contents may show without it."""
    if unless_denied(directory.is_directory) is False:
        return None
    if unless_denied(directory.child("_delta_log").exists):
        return "delta"
    if unless_denied(directory.child(".hoodie").exists):
        return "hudi"
    metadata = directory.child("metadata")
    files = unless_denied(lambda: metadata.children() if metadata.is_directory() else [])
    return "iceberg" if any(".metadata.json" in file.name for file in files or ()) else None


def files_and_partitions(places: Iterable[Location]) -> list[tuple[Location, Partition]]:
    """The data files without their sidecars, each with the values of directories like day=1."""
    found = [(file, _partition(file, place)) for place in places for file in data_files([place])]
    stems = {_stem(file) for file, _ in found if not _is_sidecar(file)}
    return [each for each in found if not (_is_sidecar(each[0]) and _stem(each[0]) in stems)]


def main_file(file: Location) -> Location:
    """The file that a sidecar belongs to. Any other file stands for itself."""
    siblings = file.parent.children() if _is_sidecar(file) and file.parent else []
    return next((s for s in siblings if _stem(s) == _stem(file) and not _is_sidecar(s)), file)


def sidecars(file: Location) -> list[Location]:
    """The other files that make up a Shapefile."""
    stem, _, ending = file.uri.rpartition(".")
    endings = _SHAPEFILE_SIDECARS if ending.lower() == "shp" else ()
    places = (file.at(stem + (each.upper() if ending.isupper() else each)) for each in endings)
    return [place for place in places if place.exists()]


def _is_sidecar(file: Location) -> bool:
    return file.name.lower().endswith(_SHAPEFILE_SIDECARS + _INDEXES)


def _stem(file: Location) -> str:
    """Without both endings of roads.shp.xml."""
    path = PurePosixPath(file.uri)
    return str(path.with_name(path.name.partition(".")[0]))


def _partition(file: Location, place: Location) -> Partition:
    is_inside = place.holds(file)  # and not a match of a pattern, or reached through a link
    directories = file.uri.removeprefix(place.uri).split("/")[:-1] if is_inside else []
    pairs = (map(unquote, name.split("=", 1)) for name in directories if "=" in name)
    return {name: None if value == _NULL_PARTITION else value for name, value in pairs}
