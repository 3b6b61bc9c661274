"""Compiles the kernels with numba, once per machine.

numba's own cache goes stale when a callee in another file changes, fails where no directory is
writable, and takes no lock. This one is keyed by the whole package's source, and locked.
"""

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

# One type for all indices, or else numba compiles a function once for each.
as_index = cast(Callable[[Any], int], np.intp)

log = logging.getLogger("slabscan")

# Compiled code allocates nothing, so it needs no reference counts, which would cost more than the
# arithmetic. Never fastmath: a distance must round the same way in every code path.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inlined(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, jit(function))


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with FileLock(cache_directory() / f"{function.__name__}.lock"):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return cast(Function, dispatcher)


@cache
def cache_directory() -> Path:
    """A writable directory for this version's machine code."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    home = Path(os.environ.get("SLABSCAN_CACHE") or Path(user_cache, "slabscan"))
    preferred = home / _source_digest()
    if home.is_absolute() and _is_writable(preferred):
        return preferred
    fallback = _private_temporary_directory() / _source_digest()
    with FileLock(fallback.with_suffix(".lock")):
        if os.access(preferred, os.R_OK) and not fallback.exists():
            # A read-only image still starts from the code that it was built with.
            shutil.copytree(preferred, fallback, copy_function=shutil.copyfile)
            fallback.chmod(0o700)
        fallback.mkdir(exist_ok=True)
    return fallback


def _is_writable(directory: Path) -> bool:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(directory, os.W_OK)


def _private_temporary_directory() -> Path:
    """Cached code gets executed, so it must not lie where another user could have put it."""
    directory = Path(tempfile.gettempdir(), f"slabscan-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if status.st_uid == os.getuid() and not status.st_mode & 0o077:
        return directory
    return Path(tempfile.mkdtemp(prefix="slabscan-"))


@cache
def _source_digest() -> str:
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@cache
def announce_compilation() -> None:
    log.warning("Compiling slabscan's kernels for this machine. This happens once.")


class _Locator(caching._CacheLocator):
    def __init__(self, source_path: str) -> None:
        self._py_file = source_path

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> "_Locator":
        return cls(source_path)

    def get_cache_path(self) -> str:
        return str(cache_directory())

    def get_source_stamp(self) -> str:
        """For compiled functions outside this package, whose files the directory's name omits."""
        return hashlib.sha256(Path(self._py_file).read_bytes()).hexdigest()

    def get_disambiguator(self) -> str:
        return "0"


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_Locator]  # noqa: RUF012

    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, context)
        if loaded is None:
            announce_compilation()
        return loaded
