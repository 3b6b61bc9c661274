"""Lets the clusters of one run keep the ids of an earlier run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .numbering import restart_by_group

STATUSES = ("new", "split", "merged", "continued")
NEW, SPLIT, MERGED, CONTINUED = range(4)
_NONE = -1


class Overlaps(NamedTuple):
    """How many core rows of a new cluster the earlier model gives to an old one."""

    new: NDArray[np.integer]  # counted across all groups
    old_ids: NDArray[np.integer]
    rows: NDArray[np.integer | np.floating]

    def summed(self) -> Overlaps:
        """Each pair once, in order of new cluster and then of old id."""
        packed = self.new.astype(np.int64) << 32 | self.old_ids
        pairs, places = np.unique(packed, return_inverse=True)
        rows = np.bincount(places, self.rows, len(pairs)).astype(np.int64)
        return Overlaps(pairs >> 32, pairs & 0xFFFFFFFF, rows)


class CarriedIds(NamedTuple):
    ids: NDArray[np.int64]  # by new cluster
    statuses: NDArray[np.int8]
    overlaps: Overlaps  # summed
    next_id: int  # no group has ever had this id, or a higher one


def carry_ids(groups: NDArray[np.float64], overlaps: Overlaps, next_id: int) -> CarriedIds:
    """`groups` has a row for each new cluster. Those of one group stand together."""
    overlaps = overlaps.summed()
    group_starts = np.arange(len(groups)) - restart_by_group(groups)
    _, old = np.unique(group_starts[overlaps.new] << 32 | overlaps.old_ids, return_inverse=True)
    is_kept = _matched(overlaps, old)

    ids = np.full(len(groups), _NONE, np.int64)
    ids[overlaps.new[is_kept]] = overlaps.old_ids[is_kept]
    is_fresh = ids == _NONE
    ids[is_fresh] = next_id + restart_by_group(groups[is_fresh]).astype(np.int64)

    statuses = np.where(is_fresh, NEW, CONTINUED).astype(np.int8)
    statuses[overlaps.new[~np.isin(old, old[is_kept])]] = MERGED
    statuses[overlaps.new[is_fresh[overlaps.new]]] = SPLIT
    return CarriedIds(ids, statuses, overlaps, max(next_id, int(ids.max(initial=_NONE)) + 1))


def _matched(overlaps: Overlaps, old: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Takes the pairs by falling rows, and uses each new cluster and each old one once."""
    new = overlaps.new
    is_kept = (np.bincount(new)[new] == 1) & (np.bincount(old)[old] == 1)
    order = np.lexsort([new, overlaps.old_ids, -overlaps.rows])
    contested = order[~is_kept[order]]
    used_new, used_old = set(), set()
    for pair, one, other in np.column_stack([contested, new[contested], old[contested]]).tolist():
        if one not in used_new and other not in used_old:
            is_kept[pair] = True
            used_new.add(one)
            used_old.add(other)
    return is_kept
