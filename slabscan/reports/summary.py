"""The closing summary."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from .. import __version__
from ..arguments import PER_SLAB
from ..errors import in_python_terms, quoted
from ..merge.ids import STATUSES
from ..pipeline.number import Clusters
from ..pipeline.outcome import Outcome
from ..points.table import SkippedLines
from .history import ENDED
from .notes import notes_on_result
from .plane import Plane

PER_CLUSTER = "per-cluster"
_LISTED = 12


@dataclass(frozen=True)
class SlabSummary:
    rows: int  # that it owns
    overlap: int
    eps: float | None  # None with HDBSCAN
    seconds: float
    blocks: int  # more than one if its pairs were spread over several tasks


@dataclass(frozen=True)
class Region:
    """Where one Eps applies."""

    eps: float
    rows: int
    place: str  # the bounds of its sampled points


@dataclass(frozen=True)
class EpsSummary:
    """What one of several Eps found."""

    eps: float
    clusters: int
    noise: int
    largest_share: float  # of the rows that have all their coordinates


@dataclass(frozen=True)
class Summary:
    """What was asked, what was found, and how long it took."""

    columns: tuple[str, ...]
    metric: str
    kernel: str
    algorithm: str
    eps: float | str  # the number used, the first of several, "per-slab" or "per-cluster"
    by_eps: tuple[EpsSummary, ...]  # with several
    eps_range: tuple[float, float] | None  # with HDBSCAN: at the births of the clusters
    min_pts: int
    coordinates: tuple[str, ...]  # what the columns stand for
    scale: tuple[float, ...] | None  # the divisors used, also if "standard" was asked for
    time: str | None
    within: float | None
    weight: str | None
    group_by: tuple[str, ...]
    given: dict[str, Any]  # every argument of `fit`, as checked
    skipped: SkippedLines
    rows: int
    missing: int  # rows with a missing coordinate
    clusters: int
    largest_cluster: int
    core_points: int
    noise: int
    ids: dict[str, int] | None  # with a previous model: the clusters of each status
    regions: tuple[Region, ...]  # under per-slab
    slabs: int
    balance: float  # the largest slab's rows over the mean
    row_access: str  # how the points were read and the labels put back
    range_queries: int
    by_slab: tuple[SlabSummary, ...]
    seconds: dict[str, float]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"slabscan": __version__, **asdict(self)}

    def in_python_terms(self) -> Summary:
        return replace(self, notes=tuple(map(in_python_terms, self.notes)))

    def describe_eps(self) -> str:
        """With a scale, Eps has no unit, so this says how far it reaches on each coordinate."""
        unit = " m" if self.metric == "haversine" and not self.scale else ""
        if self.eps == PER_CLUSTER:
            low, high = self.eps_range or (0, 0)
            return "each cluster's own" + f", from {low:g} to {high:g}{unit}" * bool(high)
        if isinstance(self.eps, str):
            return f"by slab: {_listed([region.eps for region in self.regions])}{unit}"
        if not self.scale or self.metric == "cosine":
            return f"{self.eps:g}{unit}"
        pairs = zip(self.coordinates, self.scale, strict=True)
        radii = [f"{self.eps * divisor:g} on {name}" for name, divisor in pairs]
        if self.metric == "haversine":
            radii[:2] = [f"{self.eps * self.scale[0]:g} m on {','.join(self.coordinates[:2])}"]
        more = ", ..." * (len(radii) > _LISTED)
        return f"{self.eps:g}, which is {', '.join(radii[:_LISTED])}{more}"

    def __str__(self) -> str:
        missing = f" ({self.missing:,} with a missing coordinate)" if self.missing else ""
        how = "HDBSCAN" if self.algorithm == "hdbscan" else f"{self.kernel} kernel"
        method = f"MinPts {self.min_pts}; {self.metric}; {how}"
        lines = {
            "Rows": f"{self.rows:,}{missing}",
            "Skipped": describe_skipped(self.skipped),
            "Eps": f"{self.describe_eps()}; {method}",
            "Scale": _listed(self.scale or ()),
            "Within": f"{self.within:g} on {self.time}" if self.time else "",
            "Weight": self.weight or "",
            "Groups": ", ".join(self.group_by),
            "Clusters": f"{self.clusters:,} (the largest has {self.largest_cluster:,} rows)",
            "Noise": f"{self.noise:,} ({self.noise / max(1, self.rows - self.missing):.1%})",
            "Ids": ", ".join(f"{count:,} {status}" for status, count in (self.ids or {}).items()),
            "Slabs": f"{self.slabs:,} (the largest owns {self.balance:.2f} times the mean)",
            "Spread": self._describe_spread(),
            "Queries": self._describe_queries(),
            "Access": self.row_access,
            "Time": describe_time(self.seconds),
        }
        usable = max(1, self.rows - self.missing)
        compared = (
            f"Eps {each.eps:g}: {each.clusters:,} clusters, {each.noise / usable:.1%} noise, "
            f"{each.largest_share:.1%} in the largest"
            for each in self.by_eps
        )
        regions = (f"Eps {each.eps:g} on {each.rows:,} rows: {each.place}" for each in self.regions)
        more = [
            *({"Compared": each} for each in compared),
            *({"Region": each} for each in regions),
            *({"Note": note} for note in self.notes),
        ]
        return "\n".join(map(aligned, [lines, *more]))

    def _describe_spread(self) -> str:
        blocks = [slab.blocks for slab in self.by_slab if slab.blocks > 1]
        return (
            f"{len(blocks):,} slab(s), over the pairs of {sum(blocks):,} blocks" if blocks else ""
        )

    def _describe_queries(self) -> str:
        """Plain DBSCAN would list the neighbourhood of every row that a slab sees."""
        plain = sum(slab.rows + slab.overlap for slab in self.by_slab)
        saved = plain - self.range_queries
        return (
            f"{self.range_queries:,}, which saved {saved:,} of {plain:,}"
            if self.range_queries
            else ""
        )


def aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{name:<10}{text}" for name, text in lines.items() if text)


def describe_skipped(skipped: SkippedLines) -> str:
    if not skipped.lines:
        return ""
    besides = {0: "", 1: " besides the header"}.get(skipped.headers, " besides the headers")
    if not skipped.first:
        return f"{skipped.lines:,} blank line(s){besides}"
    return f"{skipped.lines:,} line(s){besides}, such as {quoted(skipped.first)}"


def describe_time(seconds: dict[str, float]) -> str:
    phases = ", ".join(f"{phase} {taken:.1f}" for phase, taken in seconds.items())
    return f"{sum(seconds.values()):.1f} s ({phases})"


def summarise(outcome: Outcome, seconds: dict[str, float]) -> Summary:
    settings, (reports, totals, sizes, *_) = outcome.settings, outcome.clusters
    by_slab = []
    for slab, eps in enumerate(outcome.users_eps):
        report = reports.get(slab)
        counts = (report.rows, report.overlap) if report else (0, 0)
        by_slab.append(
            SlabSummary(
                *counts,
                eps or None,
                round(report.seconds, 3) if report else 0,
                outcome.blocks.get(slab, 1),
            )
        )
    births = outcome.clusters.births
    regions = tuple(_regions(outcome, by_slab)) if settings.eps == PER_SLAB else ()
    largest, most_rows = int(sizes.max(initial=0)), max(slab.rows for slab in by_slab)
    return Summary(
        columns=settings.columns,
        metric=settings.metric,
        kernel=settings.kernel,
        algorithm="hdbscan" if settings.hierarchy else "dbscan",
        eps=PER_SLAB if settings.eps == PER_SLAB else by_slab[0].eps or PER_CLUSTER,
        by_eps=tuple(map(_of_one_eps, settings.several_eps, outcome.layers, strict=False)),
        eps_range=None
        if births is None or not len(births)
        else (float(births.min()), float(births.max())),
        min_pts=settings.min_pts,
        coordinates=outcome.space.names,
        scale=outcome.space.scale,
        time=settings.time,
        within=settings.within,
        weight=settings.weight,
        group_by=settings.group_by,
        given=settings.as_keywords(),
        skipped=outcome.columns.table.skipped,
        rows=totals.rows,
        missing=totals.missing,
        clusters=len(sizes),
        largest_cluster=largest,
        core_points=totals.core,
        noise=totals.noise,
        ids=_statuses(outcome),
        regions=regions,
        slabs=len(by_slab),
        balance=round(most_rows * len(by_slab) / totals.usable, 3) if totals.usable else 1,
        row_access=outcome.row_access,
        range_queries=sum(report.queries for report in reports.values()),
        by_slab=tuple(by_slab),
        seconds=dict(seconds),
        notes=(
            *outcome.notes,
            *notes_on_result(outcome, len(regions)),
        ),
    )


def _of_one_eps(eps: float, found: Clusters) -> EpsSummary:
    share = int(found.sizes.max(initial=0)) / max(1, found.totals.usable)
    return EpsSummary(eps, len(found.sizes), found.totals.noise, round(share, 6))


def _statuses(outcome: Outcome) -> dict[str, int] | None:
    if not outcome.clusters.carried:
        return None
    counts = np.bincount(outcome.clusters.carried.statuses, minlength=len(STATUSES)).tolist()
    return {**dict(zip(STATUSES, counts, strict=True)), ENDED: outcome.ended_ids}


def _regions(outcome: Outcome, by_slab: list[SlabSummary]) -> Iterator[Region]:
    points, plane = outcome.sample.points, Plane.of(outcome.space, outcome.sample.points)
    places = plane.of_points(points)
    each_eps = np.array(outcome.users_eps)[outcome.plan.owners(points)]
    for eps in dict.fromkeys(outcome.users_eps):
        theirs = places[each_eps == eps].T
        bounds = (
            f"{name} {values.min():.6g} to {values.max():.6g}"
            for name, values in zip(plane.names, theirs, strict=False)
            if len(values)
        )
        yield Region(eps, sum(slab.rows for slab in by_slab if slab.eps == eps), ", ".join(bounds))


def _listed(values: Sequence[float]) -> str:
    more = ", ..." if len(values) > _LISTED else ""
    return ", ".join(f"{value:g}" for value in values[:_LISTED]) + more
