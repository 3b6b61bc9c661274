"""DBSCAN and HDBSCAN for arrays in memory, with scikit-learn's interface. They start no JVM."""

from .dbscan import DBSCAN
from .hdbscan import HDBSCAN

__all__ = ["DBSCAN", "HDBSCAN"]
