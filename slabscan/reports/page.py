"""The report: one page that needs no network and no script."""

import base64
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from ..pipeline.outcome import Outcome
from .picture import Picture
from .summary import Summary

MOST_BARS = 120


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    heights: list[float]  # from 0 to 1
    top: str
    mark: float | None = None  # a level to draw a line at


def render_page(summary: Summary, outcome: Outcome, picture: Picture | None) -> str:
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    charts = [_sizes(outcome), _curve(summary, outcome), _balance(summary)]
    return jinja2.Template(template, autoescape=True).render(
        summary=summary,
        picture=picture,
        png=picture and base64.b64encode(picture.png).decode(),
        charts=[chart for chart in charts if chart],
    )


def _sizes(outcome: Outcome) -> Chart | None:
    largest = -np.sort(-outcome.clusters.sizes)[:MOST_BARS]
    if not len(largest):
        return None
    caption = f"Rows in the {len(largest)} largest clusters, on a logarithmic scale"
    return Chart(
        "Cluster sizes",
        caption,
        _scaled(np.log1p(largest), np.log1p(largest[0])),
        f"{largest[0]:,}",
    )


def _curve(summary: Summary, outcome: Outcome) -> Chart | None:
    if not outcome.curve or not len(outcome.curve.distances):
        return None
    distances = outcome.space.users_distance(outcome.curve.distances)
    heights = np.quantile(distances, (np.arange(MOST_BARS) + 0.5) / MOST_BARS)
    eps = None if isinstance(summary.eps, str) else summary.eps
    top = max(np.quantile(distances, 0.95), 1.5 * (eps or 0))
    caption = "The Eps at which a point is core, by rising distance" + "; the line is Eps" * bool(
        eps
    )
    return Chart(
        "k-distance curve",
        caption,
        _scaled(heights, top),
        f"{float(f'{top:.3g}'):g}",
        eps and eps / top,
    )


def _balance(summary: Summary) -> Chart:
    rows = [slab.rows for slab in summary.by_slab]
    top = max(*rows, 1)
    caption = "Rows that each slab owns; the line is the mean"
    return Chart(
        "Slab balance", caption, _scaled(rows, top), f"{top:,}", float(np.mean(rows)) / top
    )


def _scaled(values: ArrayLike, top: float) -> list[float]:
    return np.minimum(np.divide(values, top), 1).round(4).tolist()
