"""The k-distance curve: probes from the sample, measured against all the data.

Distances within the sample would be longer, by an amount that drifts with the sampling rate.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import task_threads
from ..local_clustering.eps.k_distance import Neighbours, gather_in_tree, gather_neighbours
from ..local_clustering.slab import Slab
from ..points.batch import PointBatch, in_large_batches
from ..rows.access import RowAccess
from ..settings import MAX_K
from ..space import GROUP_SPACING, Space
from .sample import Sample

MOST_PROBES = 20_000
DRAWN_PROBES = 2_000
LEAST_PROBES = 100
# Bounds on what the probes cost: distances kept, and arithmetic where no index helps.
MOST_DISTANCES = 2_000_000
MOST_PROBE_VALUES = 100_000
_SPREAD_PER_EPS = 100


@dataclass(frozen=True)
class Curve:
    probes: NDArray[np.float64]
    distances: NDArray[np.float64]  # between embedded points

    @classmethod
    def of(cls, probes: NDArray[np.float64], distances: NDArray[np.float64]) -> Curve:
        """Leaves out the probes whose group has too few points for a k-distance."""
        known = distances < GROUP_SPACING / 2
        return cls(probes[known], distances[known])


def choose_probes(sample: Sample, min_pts: int) -> NDArray[np.float64]:
    count = _probe_count(sample, min_pts, MOST_PROBES)
    return sample.points[np.random.RandomState(0).permutation(len(sample.points))[:count]]


def _probe_count(sample: Sample, min_pts: int, most: int) -> int:
    affordable = min(MOST_DISTANCES // min_pts, MOST_PROBE_VALUES // sample.points.shape[1])
    return min(most, max(LEAST_PROBES, affordable))


def share_to_draw(sample: Sample, min_pts: int) -> float:
    """Of the points: enough for a picture of the curve, which the slabs measure on their way."""
    points = max(1, len(sample.points) * sample.one_in)
    return _probe_count(sample, min_pts, DRAWN_PROBES) / points if min_pts <= MAX_K else 0


def curve_in_slab(
    slab: Slab, fingerprints: NDArray[np.int64], copies: NDArray, share: float, min_pts: int
) -> Curve:
    """At that share of the distinct points that the slab owns."""
    drawn = np.flatnonzero(fingerprints <= (2 * share - 1) * 2.0**63)
    drawn = drawn if slab.owned is None else drawn[slab.owned[drawn]]
    probes = np.sort(drawn[np.unique(fingerprints[drawn], return_index=True)[1]])
    found = Neighbours.none(len(probes), min_pts)
    gather_in_tree(found, slab.tree, probes, copies, slab.threads)
    return Curve.of(slab.points[probes], found.k_distances(slab.norm))


def joined_curve(parts: Iterable[Curve | None]) -> Curve | None:
    curves = [curve for curve in parts if curve]
    if not curves:
        return None
    probes = np.concatenate([curve.probes for curve in curves])
    return Curve(probes, np.concatenate([curve.distances for curve in curves]))


def measure_curve(access: RowAccess, space: Space, sample: Sample, min_pts: int) -> Curve:
    probes = choose_probes(sample, min_pts)
    if not len(probes):
        return Curve(probes, np.empty(0))
    if space.time:
        # Eps is still unknown, but the search is quick only with time on about the same scale.
        guessed = space.suited_to(probes[:, space.place].std(axis=0).max() / _SPREAD_PER_EPS or 1)
        probes, space = replace(sample, points=probes).moved(space, guessed).points, guessed
    searched = access.scan(partial(_search_partition, space, probes, min_pts))
    (found,) = searched.shuffle(_Found).process(1, _join).collect(_Found)
    return Curve.of(probes, found.neighbours.k_distances(space.norm))


class _Found(NamedTuple):
    neighbours: Neighbours
    partition: int = 0


def _search_partition(
    space: Space, probes: NDArray, min_pts: int, batches: Iterator[PointBatch]
) -> Iterator[_Found]:
    found = Neighbours.none(len(probes), min_pts)
    for batch in in_large_batches(batches):
        points = space.embed(batch.coordinates)
        gather_neighbours(found, probes, points, batch.rows_per_point, space.norm, task_threads(1))
    yield _Found(found)


def _join(partitions: Iterator[_Found]) -> Iterator[_Found]:
    yield _Found(reduce(Neighbours.joined, (each.neighbours for each in partitions)))
