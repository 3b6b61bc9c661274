"""Chooses clusters from the condensed tree, as scikit-learn does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.order import lexicographic_order, precedes
from ..machine.compiled import as_index, compiled
from .condensed import NONE, CondensedTree, Entries

# Stabilities are summed in an order that depends on the cuts, so a tie needs this margin.
TIE_MARGIN = 1e-9


class Tallies(NamedTuple):
    """By cluster, for the points that fall out of the cluster itself and not of a descendant."""

    sizes: NDArray[np.float64]
    stabilities: NDArray[np.float64]
    longest: NDArray[np.float64]  # the length at which the first of them falls out


@dataclass(frozen=True)
class Selection:
    takes_leaves: bool = False  # or else by excess of mass
    min_eps: float = 0
    max_size: float = np.inf
    allows_root: bool = False


def tally(
    tree: CondensedTree, entries: Entries, weights: NDArray, points: NDArray[np.float64]
) -> tuple[Tallies, NDArray[np.int32]]:
    """Also each cluster's smallest point, or NONE if it has none of these."""
    tallies, smallest = Tallies(*np.zeros((3, len(tree.parents)))), np.full_like(tree.parents, NONE)
    _tally(tree, entries, weights, points, tallies, smallest)
    return tallies, smallest


def select(tree: CondensedTree, tallies: Tallies, selection: Selection) -> NDArray[np.int32]:
    """For each cluster, the chosen one that it is or lies in, or else NONE."""
    sizes, stabilities = tallies.sizes.copy(), tallies.stabilities.copy()
    _add_descendants(tree, sizes, stabilities)
    is_root = tree.parents == NONE
    is_allowed = ~is_root | selection.allows_root
    if selection.takes_leaves:
        is_worthy = ~is_root & ~np.isin(np.arange(len(sizes)), tree.parents)
    else:
        is_worthy = is_allowed & (sizes <= selection.max_size)
        _keep_most_stable(tree, stabilities, np.zeros(len(sizes)), is_worthy)
    chosen = _topmost(tree, is_worthy)
    if not selection.min_eps:
        return chosen
    is_worthy = chosen == np.arange(len(chosen))
    can_rise = ~is_root & is_allowed[tree.parents]
    _rise_to_min_eps(tree, can_rise, float(selection.min_eps), is_worthy)
    return _topmost(tree, is_worthy)


def in_order(clusters: NDArray[np.integer], points: NDArray[np.float64]) -> NDArray[np.intp]:
    """Of some points with their chosen clusters, the smallest of each cluster, smallest first."""
    order = lexicographic_order(points)
    order = order[clusters[order] != NONE]
    return order[np.sort(np.unique(clusters[order], return_index=True)[1])]


def spread_down(chosen: NDArray[np.int32], clusters: NDArray, values: NDArray) -> NDArray:
    """From values for the chosen `clusters` to values for all. One more, at the end, is NONE's."""
    by_cluster = np.full(len(chosen) + 1, NONE, values.dtype)
    by_cluster[clusters] = values
    return by_cluster[np.append(chosen, NONE)]


def probabilities(
    tree: CondensedTree, chosen: NDArray[np.int32], entries: Entries
) -> NDArray[np.float64]:
    """1 for a point that stays until its cluster's end, less for others, and 0 for noise."""
    deaths = np.append(np.where(chosen == NONE, -1, tree.deaths[chosen]), -1).take(entries.clusters)
    is_early = (entries.lengths > deaths) & (deaths >= 0)
    return np.divide(deaths, entries.lengths, out=(deaths >= 0).astype(float), where=is_early)


def _topmost(tree: CondensedTree, is_worthy: NDArray[np.bool_]) -> NDArray[np.int32]:
    chosen = np.where(is_worthy, np.arange(len(is_worthy)), NONE).astype(np.int32)
    _pass_down(tree, chosen)
    return chosen


@compiled
def _tally(
    tree: CondensedTree,
    entries: Entries,
    weights: NDArray,
    points: NDArray,
    tallies: Tallies,
    smallest: NDArray,
) -> None:
    for point, signed in enumerate(entries.clusters):
        if signed == NONE:
            continue
        cluster, length = np.uintp(signed), entries.lengths[point]
        tallies.sizes[cluster] += weights[point]
        tallies.stabilities[cluster] += weights[point] * (1 / length - 1 / tree.births[cluster])
        tallies.longest[cluster] = max(tallies.longest[cluster], length)
        if smallest[cluster] == NONE or precedes(points.T, point, as_index(smallest[cluster])):
            smallest[cluster] = point


@compiled
def _add_descendants(tree: CondensedTree, sizes: NDArray, stabilities: NDArray) -> None:
    for cluster, parent in enumerate(tree.parents):
        if parent != NONE:
            sizes[parent] += sizes[cluster]
            stabilities[parent] += sizes[cluster] * (
                1 / tree.deaths[parent] - 1 / tree.births[parent]
            )


@compiled
def _keep_most_stable(
    tree: CondensedTree, stabilities: NDArray, of_children: NDArray, is_worthy: NDArray
) -> None:
    """A cluster stays worthy unless the best choice among its descendants is more stable."""
    for cluster, parent in enumerate(tree.parents):
        is_worthy[cluster] &= of_children[cluster] <= stabilities[cluster] * (1 + TIE_MARGIN)
        if parent != NONE:
            of_children[parent] += (
                stabilities[cluster] if is_worthy[cluster] else of_children[cluster]
            )


@compiled
def _rise_to_min_eps(
    tree: CondensedTree, can_rise: NDArray, min_eps: float, is_worthy: NDArray
) -> None:
    """A chosen cluster that is born below `min_eps` gives way to an ancestor born above it."""
    for cluster, parent in enumerate(tree.parents):
        if not is_worthy[cluster] or not can_rise[cluster] or tree.births[cluster] >= min_eps:
            continue
        is_worthy[parent] = True
        if tree.births[parent] == min_eps and can_rise[parent]:
            is_worthy[tree.parents[parent]] = True


@compiled
def _pass_down(tree: CondensedTree, chosen: NDArray) -> None:
    for cluster in range(len(chosen) - 1, -1, -1):
        parent = tree.parents[cluster]
        if parent != NONE and chosen[parent] != NONE:
            chosen[cluster] = chosen[parent]
