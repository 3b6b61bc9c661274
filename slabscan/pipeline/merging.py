"""Matches each shared point's sightings on the executors, by the rules in `merge`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..local_clustering.arrays.duplicates import distinct_rows
from ..local_clustering.index.borders import best_candidates
from ..merge.rules import NOISE, Contacts, assign_clusters, find_links
from .labels import Homes, encode
from .messages import Kind, Message


class OwnView(NamedTuple):
    """A slab's shared points, as it sees them itself."""

    owner: int
    keys: NDArray[np.int64]
    codes: NDArray[np.int32]
    counts: NDArray[np.float64]


class Sighting(NamedTuple):
    """How one owner's shared points, named by their keys, lie to one slab's clusters."""

    slab: int
    owner: int
    touching: NDArray[np.int64]
    touched: NDArray[np.int32]
    bordering: NDArray[np.int64]
    bordered: NDArray[np.int32]
    distances: NDArray[np.float64]
    cores: NDArray[np.float64]


class MergeReport(NamedTuple):
    links: NDArray[np.int64]
    clusters: NDArray[np.int64]
    sizes: NDArray[np.int64]  # the shared rows of those local clusters


@dataclass(frozen=True)
class MergeWork:
    offsets: NDArray[np.int64]  # by slab: how many local clusters the earlier slabs have
    homes: Homes

    def __call__(self, bodies: Iterator[OwnView | Sighting]) -> Iterator[Message]:
        views, sightings = [], defaultdict(list)
        for body in bodies:
            if isinstance(body, OwnView):
                views.append(body)
            else:
                sightings[body.owner].append(body)
        for view in views:
            yield from self._merge(view, sightings.pop(view.owner))

    def _merge(self, view: OwnView, sightings: list[Sighting]) -> Iterator[Message]:
        firsts, places = distinct_rows(view.keys)
        keys, codes = view.keys[firsts], view.codes[firsts]
        is_core = (codes & 1).astype(np.bool_)
        own_clusters = self.offsets[view.owner] + (codes >> 1)
        contacts = Contacts(
            _look_up(keys, [each.touching for each in sightings]),
            np.concatenate(
                [self.offsets[each.slab] + each.touched.astype(np.int64) for each in sightings]
            ),
        )
        candidates = Contacts(
            _look_up(keys, [each.bordering for each in sightings]),
            np.concatenate(
                [self.offsets[each.slab] + each.bordered.astype(np.int64) for each in sightings]
            ),
        )
        best = best_candidates(
            candidates.points,
            np.concatenate([each.distances for each in sightings]),
            np.concatenate([each.cores for each in sightings]),
        )
        nearest = Contacts(candidates.points[best], candidates.clusters[best])
        clusters = assign_clusters(own_clusters, is_core, nearest)
        joined, among = np.unique(clusters[places], return_inverse=True)
        sizes = np.bincount(among, view.counts).astype(np.int64)
        links = find_links(own_clusters, is_core, contacts)
        yield Message(
            Kind.REPORT, MergeReport(links, joined[joined != NOISE], sizes[joined != NOISE])
        )
        yield from self.homes.send(keys, encode(clusters, is_core))


def _look_up(distinct: NDArray[np.int64], wanted: list[NDArray[np.int64]]) -> NDArray[np.int32]:
    return distinct_rows(np.concatenate([distinct, *wanted]))[1][len(distinct) :]
