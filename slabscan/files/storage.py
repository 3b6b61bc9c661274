"""The few file operations that the job needs, on local paths and on any other Hadoop path."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias
from urllib.parse import unquote

from ..errors import InputError
from ..pipeline.failures import blaming

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:/")
_LOCAL_SCHEME = re.compile(r"^file:(//(localhost)?(?=/))?")
_WILDCARD = re.compile(r"([*?\[\]{}\\])")


class _Place(Protocol):
    @property
    def uri(self) -> str:
        """Absolute, and with links resolved, so that equal places have equal URIs."""

    def at(self, uri: str) -> "Location": ...

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def literal(self) -> str:
        """For Spark's readers, which take every path for a pattern."""
        return _WILDCARD.sub(r"\\\1", self.uri)

    def child(self, name: str) -> "Location":
        return self.at(f"{self.uri.rstrip('/')}/{name}")

    def holds(self, other: "_Place") -> bool:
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

    def at(self, uri: str) -> "LocalPath":
        return LocalPath(Path(os.path.realpath(_LOCAL_SCHEME.sub("", uri))))

    @property
    def parent(self) -> "LocalPath | None":
        return None if self.path == self.path.parent else LocalPath(self.path.parent)

    def exists(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110 (Path.exists raises where it may not look)

    def is_directory(self) -> bool:
        return self.path.is_dir()

    def size(self) -> int:
        return self.path.stat().st_size

    def children(self) -> list["LocalPath"]:
        return [LocalPath(child) for child in sorted(self.path.iterdir())]

    def matches(self) -> list["LocalPath"]:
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


class HadoopPath(_Place):
    def __init__(self, spark: Any, uri: str) -> None:
        self._spark = spark
        self._hadoop = self._spark._jvm.org.apache.hadoop
        path = self._hadoop.fs.Path(uri)
        self._files = path.getFileSystem(self._spark._jsparkSession.sessionState().newHadoopConf())
        self._path = self._files.makeQualified(path)

    def __str__(self) -> str:
        return self.uri

    @property
    def uri(self) -> str:
        return self._path.toString()

    def at(self, uri: str) -> "HadoopPath":
        return HadoopPath(self._spark, uri)

    @property
    def parent(self) -> "HadoopPath | None":
        return None if self._path.isRoot() else self.at(self._path.getParent().toString())

    def exists(self) -> bool:
        return self._files.exists(self._path)

    def is_directory(self) -> bool:
        return self._files.isDirectory(self._path)

    def size(self) -> int:
        return self._files.getFileStatus(self._path).getLen()

    def children(self) -> list["HadoopPath"]:
        return self._listed(self._files.listStatus(self._path))

    def matches(self) -> list["HadoopPath"]:
        return self._listed(self._files.globStatus(self._path) or [])

    def head(self, size: int) -> bytes:
        stream = self._files.open(self._path)
        try:
            return bytes(stream.readNBytes(size))
        finally:
            stream.close()

    def write(self, content: bytes, parts: Iterable[Any] = ()) -> None:
        target = self._files.create(self._path)
        target.write(content)
        for part in parts:
            source = self._files.open(part._path)
            self._hadoop.io.IOUtils.copyBytes(source, target, 1 << 20, False)
            source.close()
        target.close()

    def move_to(self, target: Any) -> None:
        if not self._files.rename(self._path, target._path):
            raise OSError(f"Could not move {self} to {target}")

    def delete(self) -> None:
        self._files.delete(self._path, True)

    def _listed(self, statuses: Any) -> list["HadoopPath"]:
        return list(map(self.at, sorted(status.getPath().toString() for status in statuses)))


Location: TypeAlias = LocalPath | HadoopPath


def is_surely_local(path: str) -> bool:
    """Whether that is known before Spark starts: Hadoop may have another default file system."""
    has_hadoop = any(name in os.environ for name in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR"))
    return path.startswith("file:") or not (_SCHEME.match(path) or has_hadoop)


def locate(path: str, spark: "SparkSession | None") -> Location:
    if spark is not None and not path.startswith("file:") and hasattr(spark, "_jsparkSession"):
        default = spark._jsparkSession.sessionState().newHadoopConf().get("fs.defaultFS")
        if _SCHEME.match(path) or not default.startswith("file:"):
            with blaming(path):
                return HadoopPath(spark, path)
    if _SCHEME.match(path) and not path.startswith("file:"):
        raise InputError(
            f"Spark Connect cannot move files at {path}. Submit the job with spark-submit."
        )
    return LocalPath(Path()).at(os.path.expanduser(path))  # noqa: PTH111


def locate_uri(uri: str, spark: "SparkSession") -> Location:
    """For the escaped URIs that Spark lists."""
    return locate(unquote(uri), spark)


def ancestors(location: Location | None) -> Iterable[Location]:
    """The place itself, and each directory above it."""
    while location is not None:
        yield location
        location = location.parent
