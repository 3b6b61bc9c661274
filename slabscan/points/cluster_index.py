"""Finds clusters by what names them in the labelled rows: their group's numbers and their id."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .fingerprints import fingerprints_of


@dataclass(frozen=True)
class ClusterIndex:
    groups: NDArray[np.float64]  # cluster, group axis
    ids: NDArray[np.integer]

    def find(self, groups: NDArray[np.float64], ids: NDArray[np.integer]) -> NDArray[np.intp]:
        """Their places among these clusters, or -1."""
        return self._index.get_indexer(_hashes(groups, ids))

    def as_columns(self, group_columns: list[str]) -> dict[str, NDArray]:
        groups = dict(zip(group_columns, self.groups.T, strict=True))
        return {**groups, "cluster": self.ids.astype(np.int64)}

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(_hashes(self.groups, self.ids))


def _hashes(groups: NDArray[np.float64], ids: NDArray[np.integer]) -> NDArray[np.int64]:
    if not groups.shape[1]:
        return ids.astype(np.int64)
    return fingerprints_of(np.column_stack([groups, ids]))
