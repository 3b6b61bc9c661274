"""What the summary points out, because the result may not be what the user was after."""

from collections.abc import Iterator

import numpy as np

from ..pipeline.outcome import Outcome

NEARLY_ALL = 0.95
TOO_LARGE_SHARE = 1 / 3
SWAMPING_RATIO = 50
_TRY_HDBSCAN = (
    "If the density varies, try --algorithm hdbscan, which gives each cluster its own Eps."
)


def notes_on_result(outcome: Outcome, regions: int) -> Iterator[str]:
    if outcome.settings.hierarchy:
        yield from _without_hierarchy(outcome)
    elif not outcome.settings.several_eps:
        yield from _doubts_about_eps(outcome, regions)
    yield from _swamping(outcome)


def _without_hierarchy(outcome: Outcome) -> Iterator[str]:
    if outcome.clusters.totals.usable and not len(outcome.clusters.sizes):
        yield (
            "The data does not split into two clusters of that size, and HDBSCAN never takes all "
            "of it for one. Lower --min-cluster-size or --min-pts, or raise any --max-eps."
        )


def _doubts_about_eps(outcome: Outcome, regions: int) -> Iterator[str]:
    totals, largest = outcome.clusters.totals, outcome.clusters.sizes.max(initial=0)
    if isinstance(outcome.settings.eps, str):
        if largest > TOO_LARGE_SHARE * totals.usable:
            yield f"One cluster has {largest / totals.usable:.0%} of the rows. {_TRY_HDBSCAN}"
        elif regions == 1:
            yield f"No cut separates two densities, so there is only one region. {_TRY_HDBSCAN}"
        return
    advice = "Eps auto reads one off the k-distance curve."
    if totals.noise > NEARLY_ALL * totals.usable:
        yield f"Nearly everything is noise, so Eps may be too small. {advice}"
    if largest > NEARLY_ALL * totals.usable:
        yield f"Nearly everything is one cluster, so Eps may be too large. {advice}"


def _swamping(outcome: Outcome) -> Iterator[str]:
    space = outcome.space
    points = outcome.sample.points[:, space.place]
    if len(points) < 2 or outcome.columns.reader.is_array or space.scale:
        return
    spreads, names = np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0), list(space.names)
    if space.metric == "haversine":
        spreads, names = np.array([np.linalg.norm(spreads[:3]), *spreads[3:]]), names[1:]
        names[0] = f"{space.names[0]},{space.names[1]}"
    order = np.argsort(-spreads)
    if len(order) > 1 and spreads[order[0]] > SWAMPING_RATIO * spreads[order[1]] > 0:
        yield (
            f"'{names[order[0]]}' spreads {spreads[order[0]] / spreads[order[1]]:,.0f} times as "
            "far as any other column, and swamps them. If the units differ, set --scale."
        )
