"""Exact DBSCAN on Apache Spark, for data that outgrows one machine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, PartitioningError, SlabscanError

if TYPE_CHECKING:
    from .api import Clustering, dbscan, fit, hdbscan, kdist, release
    from .model import Model
    from .reports.k_distances import KDistances

__version__ = "0.2.0"
__all__ = [
    "Clustering",
    "InputError",
    "KDistances",
    "Model",
    "PartitioningError",
    "SlabscanError",
    "dbscan",
    "fit",
    "hdbscan",
    "kdist",
    "release",
]

_SUBMODULES = ("ml", "sklearn")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `slabscan --help` waits for neither Spark nor numba."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.api"), name)
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
