"""The report: one page that needs no network, and holds no row."""

import html
from importlib.resources import files
from typing import Any

import jinja2
from bokeh.embed import json_item
from bokeh.resources import Resources

from ..errors import redact
from ..pipeline.outcome import Outcome
from . import figures
from .cluster_map import ClusterMap, map_of
from .summary import Summary, describe_skipped

LISTED_CLUSTERS = 25
_LONGEST_SETTING = 400


def render_page(outcome: Outcome, summary: Summary) -> str:
    found, sizes = map_of(outcome), outcome.clusters.sizes
    plots = {
        "map": found and figures.cluster_figure(found),
        "sizes": len(sizes) and figures.size_figure(sizes),
        "curve": figures.curve_figure(outcome, summary),
        "cuts": found and summary.slabs > 1 and figures.slab_figure(found),
        "balance": figures.balance_figure(summary),
        "seconds": figures.time_figure(summary),
    }
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True)
    # The default sorts the keys, which breaks Bokeh's references.
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    return environment.from_string(template).render(
        summary=summary,
        skipped=describe_skipped(summary.skipped),
        settings={name: _as_text(value) for name, value in summary.given.items()},
        map=found,
        largest=_largest(found) if found else [],
        sampled=len(outcome.sample.points),
        plots={name: json_item(plot) for name, plot in plots.items() if plot},
        scripts=Resources(mode="inline", components=["bokeh"]).js_raw,
    )


def in_frame(page: str) -> str:
    """For a notebook, whose own scripts and styles it must not touch."""
    attributes = 'sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0"'
    return f'<iframe {attributes} srcdoc="{html.escape(page)}"></iframe>'


def _largest(found: ClusterMap) -> list[dict[str, Any]]:
    listed = zip(found.clusters[:LISTED_CLUSTERS].to_dict("records"), found.outlines, strict=False)
    return [{**cluster, "bounds": outline.bounds} for cluster, outline in listed]


def _as_text(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    text = "none" if value in (None, "", ()) else redact(text)
    return text[:_LONGEST_SETTING] + " ..." * (len(text) > _LONGEST_SETTING)
