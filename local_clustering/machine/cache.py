"""Finds a writable directory for the compiled kernels, named after their source."""

import hashlib
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numba
from filelock import FileLock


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
