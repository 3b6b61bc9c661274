"""The closing summary."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .. import __version__
from ..pipeline.outcome import Outcome
from ..settings import PER_SLAB

NEARLY_ALL = 0.95
SWAMPING_RATIO = 50
_EPS_LISTED = 12


@dataclass(frozen=True)
class SlabSummary:
    rows: int  # that it owns
    overlap: int
    eps: float
    seconds: float


@dataclass(frozen=True)
class Summary:
    """What was asked, what was found, and how long it took."""

    columns: tuple[str, ...]
    metric: str
    kernel: str
    eps: float | str  # the number used, or "per-slab"
    min_pts: int
    rows: int
    missing: int  # rows with a missing coordinate
    clusters: int
    largest_cluster: int
    core_points: int
    noise: int
    slabs: int
    balance: float  # the largest slab's rows over the mean
    row_access: str  # how the points were read and the labels put back
    range_queries: int
    by_slab: tuple[SlabSummary, ...]
    seconds: dict[str, float]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"slabscan": __version__, **asdict(self)}

    def __str__(self) -> str:
        unit = " m" if self.metric == "haversine" else ""
        each = [slab.eps for slab in self.by_slab]
        eps = f"by slab: {_listed(each, unit)}" if self.eps == PER_SLAB else _listed(each[:1], unit)
        missing = f" ({self.missing:,} with a missing coordinate)" if self.missing else ""
        lines = {
            "Rows": f"{self.rows:,}{missing}",
            "Eps": f"{eps}; MinPts {self.min_pts}; {self.metric}; {self.kernel} kernel",
            "Clusters": f"{self.clusters:,} (the largest has {self.largest_cluster:,} rows)",
            "Noise": f"{self.noise:,} ({self.noise / max(1, self.rows - self.missing):.1%})",
            "Slabs": f"{self.slabs:,} (the largest owns {self.balance:.2f} times the mean)",
            "Access": self.row_access,
            "Time": describe_time(self.seconds),
        }
        return "\n".join([aligned(lines), *(aligned({"Note": note}) for note in self.notes)])


def aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{name:<10}{text}" for name, text in lines.items())


def describe_time(seconds: dict[str, float]) -> str:
    phases = ", ".join(f"{phase} {taken:.1f}" for phase, taken in seconds.items())
    return f"{sum(seconds.values()):.1f} s ({phases})"


def summarise(outcome: Outcome, seconds: dict[str, float]) -> Summary:
    settings, (reports, sizes, totals) = outcome.settings, outcome.clusters
    by_slab = []
    for slab, eps in enumerate(outcome.users_eps):
        report = reports.get(slab)
        counts = (report.rows, report.overlap) if report else (0, 0)
        by_slab.append(SlabSummary(*counts, eps, round(report.seconds, 3) if report else 0))
    largest, most_rows = int(sizes.max(initial=0)), max(slab.rows for slab in by_slab)
    return Summary(
        columns=settings.columns,
        metric=settings.metric,
        kernel=settings.kernel,
        eps=PER_SLAB if settings.eps == PER_SLAB else by_slab[0].eps,
        min_pts=settings.min_pts,
        rows=totals.rows,
        missing=totals.missing,
        clusters=len(sizes),
        largest_cluster=largest,
        core_points=totals.core,
        noise=totals.noise,
        slabs=len(by_slab),
        balance=round(most_rows * len(by_slab) / totals.usable, 3) if totals.usable else 1,
        row_access=outcome.row_access,
        range_queries=sum(report.queries for report in reports.values()),
        by_slab=tuple(by_slab),
        seconds=dict(seconds),
        notes=(*_extreme_results(totals.usable, totals.noise, largest), *_swamping(outcome)),
    )


def _listed(values: list[float], unit: str) -> str:
    more = ", ..." if len(values) > _EPS_LISTED else ""
    return ", ".join(f"{value:g}" for value in values[:_EPS_LISTED]) + more + unit


def _extreme_results(usable: int, noise: int, largest: int) -> Iterator[str]:
    advice = "`slabscan kdist` suggests one."
    if noise > NEARLY_ALL * usable:
        yield f"Nearly everything is noise, so Eps may be too small. {advice}"
    if largest > NEARLY_ALL * usable:
        yield f"Nearly everything is one cluster, so Eps may be too large. {advice}"


def _swamping(outcome: Outcome) -> Iterator[str]:
    space = outcome.space
    points = outcome.sample.points[:, space.group_axes :]
    if len(points) < 2 or outcome.columns.reader.is_array:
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
