"""The report's figures, in Bokeh."""

from typing import Any

import numpy as np
import shapely
from bokeh import models
from bokeh.plotting import figure
from numpy.typing import NDArray

from ..pipeline.outcome import Outcome
from .cluster_map import Bounds, ClusterMap
from .summary import Summary

MAP_WIDTH, MAP_HEIGHT = 880, 620
_CHART_WIDTH, _CHART_HEIGHT = 390, 190
_PALETTE = np.array(
    [
        *("#1f77b4", "#e8710a", "#2ca02c", "#d62728", "#8e5bd0", "#0aa8b8"),
        *("#e052b0", "#a89a00", "#8c564b", "#263a96", "#006d4e", "#8f1558"),
    ]
)
_BLUE, _RED = _PALETTE[[0, 3]].tolist()
_CURVE_POINTS = 200


def cluster_figure(found: ClusterMap) -> figure:
    plot = _on_plane(found, MAP_WIDTH, MAP_HEIGHT)
    plot.name = "map"
    strength = np.log1p(found.counts) / np.log1p(found.counts.max(initial=1))
    greys = [f"#5a6270{alpha:02x}" for alpha in range(0, 256, 16)]
    _draw_bins(plot, found.bounds, np.where(found.counts, 4 + 6 * strength, 0), greys)
    clusters = {name: values.to_numpy() for name, values in found.clusters.items()}
    clusters["colour"] = _PALETTE[clusters["colour"].astype(int)]
    largest = clusters["rows"].max(initial=1)
    clusters["size"] = 4 + 7 * np.sqrt(clusters["rows"] / largest, dtype=np.float32)
    outlined = {name: values[: len(found.outlines)] for name, values in clusters.items()}
    for axis, name in enumerate(("xs", "ys")):
        outlined[name] = [_rings(outline, axis) for outline in found.outlines]
    drawn = [
        plot.multi_polygons("xs", "ys", source=outlined, color="colour", fill_alpha=0.4),
        plot.scatter(
            "x",
            "y",
            source=clusters,
            size="size",
            color="colour",
            line_color="white",
            line_width=0.5,
        ),
    ]
    tips = [("Cluster", "@name"), ("Rows", "@rows{0,0}")]
    plot.add_tools(
        models.HoverTool(
            renderers=drawn, tooltips=tips + [("Status", "@status")] * ("status" in clusters)
        )
    )
    return plot


def slab_figure(found: ClusterMap) -> figure:
    plot = _on_plane(found, _CHART_WIDTH, 300)
    owners = np.where(found.counts, 1 + found.slabs % len(_PALETTE), 0)
    _draw_bins(plot, found.bounds, owners, ["#ffffff00", *_PALETTE.tolist()])
    return plot


def size_figure(sizes: NDArray[np.int64]) -> figure:
    ranks = np.unique(np.geomspace(1, len(sizes), _CURVE_POINTS).round().astype(int))
    rows = np.sort(sizes)[-ranks]
    plot = _chart("Cluster, by falling size", "Rows", x_axis_type="log", y_axis_type="log")
    plot.line(ranks, rows, color=_BLUE)
    plot.scatter(ranks, rows, color=_BLUE, size=3)
    plot.axis.formatter = models.NumeralTickFormatter(format="0,0.[0]")
    return plot


def curve_figure(outcome: Outcome, summary: Summary) -> figure | None:
    if not outcome.curve or not len(outcome.curve.distances):
        return None
    shares = np.linspace(0, 1, _CURVE_POINTS + 1)
    distances = np.quantile(outcome.space.users_distance(outcome.curve.distances), shares)
    unit = outcome.space.unit or ("scaled" if outcome.space.scale else "the coordinates' unit")
    plot = _chart("Points that are core (%)", f"Eps ({unit})", y_axis_type="log")
    plot.line(100 * shares, distances, color=_BLUE, line_width=2)
    used = np.unique([each.eps for each in summary.by_eps] or [s.eps or 0 for s in summary.by_slab])
    plot.segment(0, used, 100, used, color=_RED, line_dash="dashed")
    plot.yaxis.formatter = models.PrintfTickFormatter(format="%g")
    return plot


def balance_figure(summary: Summary) -> figure:
    rows = np.array([slab.rows for slab in summary.by_slab])
    plot = _chart("Slab", "Rows owned")
    plot.vbar(np.arange(len(rows)), 0.85, rows, color=_BLUE)
    plot.xaxis.ticker = models.BasicTicker(min_interval=1, num_minor_ticks=0)
    plot.yaxis.formatter = models.NumeralTickFormatter(format="0,0.[0]")
    return plot


def time_figure(summary: Summary) -> figure:
    phases = list(summary.seconds)
    plot = _chart("Seconds", "Phase", y_range=phases[::-1])
    plot.hbar(phases, 0.7, list(summary.seconds.values()), color=_BLUE)
    return plot


def _chart(across: str, up: str, **options: Any) -> figure:
    defaults = {"frame_width": _CHART_WIDTH, "frame_height": _CHART_HEIGHT, "tools": ""}
    plot = figure(**defaults | {"toolbar_location": None} | options)
    # Bokeh would take a plain string with dollar signs for a formula.
    plot.xaxis.axis_label, plot.yaxis.axis_label = map(models.PlainText, (across, up))
    plot.axis.axis_label_text_font_style, plot.grid.grid_line_alpha = "normal", 0.5
    return plot


def _on_plane(found: ClusterMap, width: int, height: int) -> figure:
    """A length looks the same across and up."""
    left, bottom, right, top = found.bounds
    per_pixel = max((right - left) * found.aspect / width, (top - bottom) / height)
    half_width, half_height = per_pixel * width / found.aspect / 2, per_pixel * height / 2
    x, y = (left + right) / 2, (bottom + top) / 2
    names = [name + " (degrees)" * found.plane.is_globe for name in found.plane.names]
    zoom = models.WheelZoomTool(zoom_on_axis=False)
    plot = _chart(
        *[*names, ""][:2],
        frame_width=width,
        frame_height=height,
        x_range=(x - half_width, x + half_width),
        y_range=(y - half_height, y + half_height),
        tools=["pan", zoom, models.BoxZoomTool(match_aspect=True), "reset"],
        active_scroll=zoom,
        toolbar_location="above",
    )
    plot.toolbar.logo = None
    plot.axis.formatter = models.BasicTickFormatter(power_limit_high=9, power_limit_low=-6)
    return plot


def _draw_bins(plot: figure, bounds: Bounds, values: NDArray, palette: list[str]) -> None:
    colours = models.LinearColorMapper(palette=palette, low=0, high=len(palette))
    width, height = bounds.right - bounds.left, bounds.top - bounds.bottom
    image = values.astype(np.uint8)
    plot.image(
        [image], bounds.left, bounds.bottom, width, height, color_mapper=colours, name="bins"
    )


def _rings(outline: shapely.MultiPolygon, axis: int) -> list[list[NDArray[np.float64]]]:
    rings = map(shapely.get_rings, outline.geoms)
    return [[shapely.get_coordinates(ring)[:, axis].copy() for ring in each] for each in rings]
