"""Exact DBSCAN on Apache Spark, for data that outgrows one machine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, PartitioningError, SlabscanError

if TYPE_CHECKING:
    from .api import Clustering, dbscan, fit, release
    from .model import Model

__version__ = "0.2.0"
__all__ = [
    "Clustering",
    "InputError",
    "Model",
    "PartitioningError",
    "SlabscanError",
    "dbscan",
    "fit",
    "release",
]

_MODULES = {"Clustering": "api", "dbscan": "api", "fit": "api", "release": "api", "Model": "model"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `slabscan --help` waits for neither Spark nor numba."""
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in ("ml", "sklearn"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
