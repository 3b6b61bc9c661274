"""The few file operations that the job needs, on local paths and on any other Hadoop path."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import unquote

from py4j.protocol import Py4JError, Py4JJavaError

from ..engine.failures import blaming
from ..errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:/")
_LOCAL_SCHEME = re.compile(r"^file:(//(localhost)?(?=/))?")
_WILDCARD = re.compile(r"([*?\[\]{}\\])")
_CHECKSUM_FILE = re.compile(r"(.*/)?\.[^/]+\.crc")
# Each connector has its own way to say so: S3, HDFS, and the HTTP status of Azure and Google.
_DENIED = re.compile(r"AccessDenied|AccessControlException|Forbidden|[ :]403\b")

STORAGE_ERRORS = (OSError, Py4JError)


class _Place(Protocol):
    @property
    def uri(self) -> str:
        """Absolute, and with links resolved, so that equal places have equal URIs."""

    def at(self, uri: str) -> Location:
        """Another place on the same file system."""

    def size(self) -> int: ...

    def head(self, size: int) -> bytes: ...

    def _walk(self) -> Iterable[tuple[str, int]]: ...

    def read(self) -> bytes:
        return self.head(self.size())

    def file_sizes(self) -> dict[str, int]:
        """By relative name, which is empty for a file. Hadoop's checksum files are left out."""
        return {name: size for name, size in self._walk() if not _CHECKSUM_FILE.fullmatch(name)}

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def literal(self) -> str:
        """For Spark's readers, which take every path for a pattern."""
        return _WILDCARD.sub(r"\\\1", self.uri)

    def child(self, name: str) -> Location:
        return self.at(f"{self.uri.rstrip('/')}/{name}")

    def holds(self, other: _Place) -> bool:
        """Whether the other is this place, or lies inside it."""
        return f"{other.uri}/".startswith(f"{self.uri.rstrip('/')}/")


@dataclass(frozen=True)
class LocalPath(_Place):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def uri(self) -> str:
        return f"file://{self.path}"

    def at(self, uri: str) -> LocalPath:
        return LocalPath(Path(os.path.realpath(_LOCAL_SCHEME.sub("", uri))))

    @property
    def parent(self) -> LocalPath | None:
        return None if self.path == self.path.parent else LocalPath(self.path.parent)

    def exists(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110 (Path.exists raises where it may not look)

    def is_directory(self) -> bool:
        return self.path.is_dir()

    def size(self) -> int:
        return self.path.stat().st_size

    def children(self) -> list[LocalPath]:
        return [LocalPath(child) for child in sorted(self.path.iterdir())]

    def matches(self) -> list[LocalPath]:
        patterns = [str(self.path)]
        while choice := re.search(r"\{([^{}]*)\}", patterns[0]):
            patterns = [
                p.replace(choice[0], part, 1) for p in patterns for part in choice[1].split(",")
            ]
        found = {name for pattern in patterns for name in glob.glob(pattern)}  # noqa: PTH207
        return [LocalPath(Path(name)) for name in sorted(found)]

    def head(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)

    def tail(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, self.size() - size))
            return file.read()

    def replace_tail(self, size: int, content: bytes) -> None:
        with self.path.open("r+b") as file:
            file.seek(-size, os.SEEK_END)
            file.write(content)
            file.truncate()
        self.path.with_name(f".{self.name}.crc").unlink(missing_ok=True)

    def write(self, content: bytes, parts: Iterable[Any] = ()) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("wb") as file:
            file.write(content)
            for part in parts:
                with part.path.open("rb") as source:
                    shutil.copyfileobj(source, file)

    def move_to(self, target: Any) -> None:
        self.path.replace(target.path)

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    def _walk(self) -> Iterable[tuple[str, int]]:
        if self.path.is_dir() and not self.path.is_symlink():
            for child in self.children():
                for name, size in child._walk():
                    yield f"{child.name}/{name}".rstrip("/"), size
        elif os.path.lexists(self.path):
            yield "", self.path.lstat().st_size


@dataclass(frozen=True)
class HadoopPath(_Place):
    """It needs only the JVM, so staged files can be deleted after the session has stopped."""

    _uri: str
    _files: Any
    _path_class: Any
    _commons_io: Any

    @classmethod
    def open(cls, spark: Any, uri: str) -> HadoopPath:
        hadoop = spark._jvm.org.apache.hadoop
        path = hadoop.fs.Path(uri)
        files = path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        commons_io = spark._jvm.org.apache.commons.io.IOUtils
        return cls(files.makeQualified(path).toString(), files, hadoop.fs.Path, commons_io)

    def __str__(self) -> str:
        return self.uri

    @property
    def uri(self) -> str:
        return self._uri

    def at(self, uri: str) -> HadoopPath:
        return replace(self, _uri=uri)

    @cached_property
    def _path(self) -> Any:
        return self._path_class(self.uri)

    @cached_property
    def parent(self) -> HadoopPath | None:
        return None if self._path.isRoot() else self.at(self._path.getParent().toString())

    def exists(self) -> bool:
        return self._files.exists(self._path)

    def is_directory(self) -> bool:
        return self._files.isDirectory(self._path)

    def size(self) -> int:
        return self._files.getFileStatus(self._path).getLen()

    def children(self) -> list[HadoopPath]:
        return self._listed(self._files.listStatus(self._path))

    def matches(self) -> list[HadoopPath]:
        return self._listed(self._files.globStatus(self._path) or [])

    def head(self, size: int) -> bytes:
        return self._bytes(0, size)

    def tail(self, size: int) -> bytes:
        return self._bytes(max(0, self.size() - size), size)

    def replace_tail(self, size: int, content: bytes) -> None:
        """Object stores cannot change a file, so it passes through the driver's JVM."""
        changed = self.at(f"{self.uri}.changed")
        source, target = self._files.open(self._path), self._files.create(changed._path)
        self._commons_io.copyLarge(source, target, 0, self.size() - size)
        target.write(content)
        source.close()
        target.close()
        self.delete()
        changed.move_to(self)

    def write(self, content: bytes, parts: Iterable[Any] = ()) -> None:
        target = self._files.create(self._path)
        target.write(content)
        for part in parts:
            source = self._files.open(part._path)
            self._commons_io.copy(source, target, 1 << 20)
            source.close()
        target.close()

    def move_to(self, target: Any) -> None:
        try:
            if not self._files.rename(self._path, target._path):
                raise OSError(f"Could not move {self} to {target}")
        except Py4JJavaError as error:
            # S3A's rename looks up the target's parent, which a grant of `parent/*` does not cover.
            if not (self.uri.startswith("s3") and _is_denied(error)) or target.exists():
                raise
            if self.is_directory():
                self._files.mkdirs(target._path)
                for part in self.children():
                    part.move_to(target.child(part.name))
            else:
                target.write(b"", [self])
            self.delete()

    def delete(self) -> None:
        self._files.delete(self._path, True)

    def _walk(self) -> Iterable[tuple[str, int]]:
        if not self.exists():
            return
        files = self._files.listFiles(self._path, True)
        while files.hasNext():
            file = files.next()
            yield file.getPath().toString().removeprefix(self.uri).lstrip("/"), file.getLen()

    def _bytes(self, start: int, size: int) -> bytes:
        stream = self._files.open(self._path)
        try:
            stream.seek(start)
            return bytes(stream.readNBytes(size))
        finally:
            stream.close()

    def _listed(self, statuses: Any) -> list[HadoopPath]:
        return list(map(self.at, sorted(status.getPath().toString() for status in statuses)))


type Location = LocalPath | HadoopPath


def unless_denied[T](probe: Callable[[], T]) -> T | None:
    """The probe's answer, or None for a path that the credentials may not see."""
    try:
        return probe()
    except STORAGE_ERRORS as error:
        if _is_denied(error):
            return None
        raise


def _is_denied(error: Exception) -> bool:
    if isinstance(error, Py4JJavaError):
        return bool(_DENIED.search(str(error)))
    return isinstance(error, PermissionError)


def is_surely_local(path: str) -> bool:
    """Whether that is known before Spark starts: Hadoop may have another default file system."""
    has_hadoop = any(name in os.environ for name in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR"))
    return path.startswith("file:") or not (_SCHEME.match(path) or has_hadoop)


def locate(path: str, spark: SparkSession | None) -> Location:
    if spark is not None and not path.startswith("file:") and hasattr(spark, "_jsparkSession"):
        default = spark._jsparkSession.sessionState().newHadoopConf().get("fs.defaultFS")
        if _SCHEME.match(path) or not default.startswith("file:"):
            with blaming(path):
                return HadoopPath.open(spark, path)
    if _SCHEME.match(path) and not path.startswith("file:"):
        raise InputError(
            f"Spark Connect cannot move files at {path}. Submit the job with spark-submit."
        )
    return LocalPath(Path()).at(os.path.expanduser(path))  # noqa: PTH111


def locate_uri(uri: str, spark: SparkSession) -> Location:
    """For the escaped URIs that Spark lists."""
    return locate(unquote(uri), spark)


def ancestors(location: Location | None) -> Iterable[Location]:
    """The place itself, and each directory above it."""
    while location is not None:
        yield location
        location = location.parent
