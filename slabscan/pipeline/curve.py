"""The k-distance curve: probes from the sample, measured against all the data.

Distances within the sample would be longer, by an amount that drifts with the sampling rate.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.eps.k_distance import Neighbours, gather_neighbours
from ..settings import MAX_K
from ..space import GROUP_SPACING
from .blocks import Packer, collapse
from .messages import Batches, Kind, Message
from .resources import task_threads
from .sampling import Sample
from .scanning import Scan

MOST_PROBES = 20_000
DRAWN_PROBES = 2_000
LEAST_PROBES = 100
# Bounds on what the probes cost: distances kept, and arithmetic where no index helps.
MOST_DISTANCES = 2_000_000
MOST_PROBE_VALUES = 100_000


@dataclass(frozen=True)
class Curve:
    probes: NDArray[np.float64]
    distances: NDArray[np.float64]  # between embedded points

    @classmethod
    def of(cls, probes: NDArray[np.float64], distances: NDArray[np.float64]) -> "Curve":
        """Leaves out the probes whose group has too few points for a k-distance."""
        known = distances < GROUP_SPACING / 2
        return cls(probes[known], distances[known])


def choose_probes(sample: Sample, min_pts: int, most: int = MOST_PROBES) -> NDArray[np.float64]:
    affordable = min(MOST_DISTANCES // min_pts, MOST_PROBE_VALUES // sample.points.shape[1])
    count = min(most, max(LEAST_PROBES, affordable))
    return sample.points[np.random.RandomState(0).permutation(len(sample.points))[:count]]


def probes_to_draw(sample: Sample, min_pts: int) -> NDArray[np.float64] | None:
    """Enough for a picture of the curve, which the slabs measure on their way."""
    return choose_probes(sample, min_pts, DRAWN_PROBES) if min_pts <= MAX_K else None


def joined_curve(parts: Iterable[Curve | None]) -> Curve | None:
    curves = [curve for curve in parts if curve]
    if not curves:
        return None
    probes = np.concatenate([curve.probes for curve in curves])
    return Curve(probes, np.concatenate([curve.distances for curve in curves]))


def measure_curve(scan: Scan, packer: Packer, sample: Sample) -> Curve:
    probes = choose_probes(sample, packer.min_pts)
    if not len(probes):
        return Curve(probes, np.empty(0))
    found = scan.run(partial(_search_partition, packer, probes))
    (neighbours,) = found.delivered(1, Kind.POINTS).through(_join).reports()
    return Curve.of(probes, neighbours.k_distances(packer.space.norm))


def _search_partition(packer: Packer, probes: NDArray, batches: Batches) -> Iterator[Message]:
    found = Neighbours.none(len(probes), packer.min_pts)
    for block, _ in packer.pack(batches):
        block, _ = collapse(block, block.points)
        gather_neighbours(
            found, probes, block.points, block.counts, packer.space.norm, task_threads(1)
        )
    yield Message(Kind.POINTS, found)


def _join(partitions: Iterator[Neighbours]) -> Iterator[Message]:
    yield Message(Kind.REPORT, reduce(Neighbours.joined, partitions))
