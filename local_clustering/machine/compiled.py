"""Compiles the kernels with numba, once per machine.

numba's own cache goes stale when a callee in another file changes, fails where no directory is
writable, and takes no lock. This one is keyed by the whole package's source, and locked.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import caching
from numpy.typing import NDArray

from .cache import cache_directory

# One type for all indices, or else numba compiles a function once for each.
as_index = cast(Callable[[Any], int], np.intp)

# Compiled code allocates nothing, so it needs no reference counts, which would cost more than the
# arithmetic. Never fastmath: a distance must round the same way in every code path.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
    return cast(Function, jit(function))


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with FileLock(cache_directory() / f"{function.__name__}.lock"):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return cast(Function, dispatcher)


def read_only(array: NDArray) -> NDArray:
    """For an argument that may be read-only, or else numba compiles the function for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view


@cache
def announce_compilation() -> None:
    print("Compiling slabscan's kernels for this machine. This happens once.", file=sys.stderr)


class _Locator(caching._CacheLocator):
    def __init__(self, source_path: str) -> None:
        self._py_file = source_path

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> _Locator:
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
