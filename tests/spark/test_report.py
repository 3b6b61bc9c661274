"""The report, as a browser shows it, and what Python users see."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

import slabscan
from slabscan.reports.cluster_map import MOST_DOTS, map_of

from ..scenes import blobs_in_noise, three_densities
from .frames import frame, table

POINTS = blobs_in_noise(3, 1200).round() + 0.123456
CLUSTER = (
    "cluster --input in.parquet --output out --report r.html --columns x0,x1 --eps 2 --min-pts 6"
)
MAP = "mapOf()"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        pytest.skip("needs Chromium on the PATH, or named by CHROMIUM")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """The test fails if the page has an error, opens a dialogue or asks for anything."""
    page, troubles = browser.new_page(offline=True, viewport={"width": 1100, "height": 900}), []
    page.set_default_timeout(20_000)
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
    page.on(
        "request", lambda each: each.url.startswith(("file:", "data:")) or troubles.append(each)
    )

    def open_file(path="r.html"):
        page.goto(Path(path).resolve().as_uri())
        page.wait_for_selector("body.drawn")
        return page

    yield open_file
    page.close()
    assert troubles == []


def view(page):
    return page.evaluate(f"[{MAP}.x_range.start, {MAP}.x_range.end]")


def point_at_middle(page):
    x, y = page.evaluate(
        f"""() => {{
            const shown = [...Bokeh.index].find(each => each.model === {MAP});
            const corner = shown.canvas_view.el.getBoundingClientRect(), frame = shown.frame.bbox;
            return [corner.left + frame.hcenter, corner.top + frame.vcenter];
        }}"""
    )
    page.mouse.move(x, y, steps=3)
    return x, y


def test_a_small_hot_spot_can_be_found_and_names_stay_text(command, open_page):
    random, group = np.random.default_rng(0), "<img src=x onerror=alert(1)>$$a$$"
    country = random.uniform([50, -5], [58, 2], (500, 2))
    spot = random.normal([52, -1], 2e-4, (50, 2))
    name = "</script><script>alert(1)</script>$$lat$$"
    rows = table(np.vstack([country, spot]), g=group, secret="hunter2")
    rows.rename(columns={"x0": name}).to_parquet("in.parquet")
    command(f"{CLUSTER} --metric haversine --eps 50m --group-by g --columns", f"{name},x1")
    assert "hunter2" not in Path("r.html").read_text()
    page = open_page()
    assert name in page.inner_text("h1")
    assert np.ptp(view(page)) > 7

    page.click("#largest button")
    left, right = view(page)
    assert left < -1 < right < left + 0.01
    x, y = point_at_middle(page)
    page.locator(".bk-tooltip-row-value", has_text=f"0 in {group}").first.wait_for()
    page.mouse.wheel(0, 300)
    page.wait_for_function(f"() => {MAP}.x_range.start < {left}")
    left, _ = view(page)
    page.mouse.down()
    page.mouse.move(x - 200, y, steps=5)
    page.mouse.up()
    assert view(page)[0] > left


def test_regions_and_settings_are_stated(command, open_page):
    table(three_densities(1, counts=(1500, 500, 400))[0]).to_parquet("in.parquet")
    printed = command(f"{CLUSTER} --eps per-slab --min-cluster-size 11")
    page, regions = open_page(), command.summary()["regions"]
    assert len(regions) > 1
    for region in regions:
        assert region["place"] in printed
        assert f"{region['place']}\t{region['eps']:g}" in page.inner_text("#regions")
    assert "min_cluster_size\n11" in page.inner_text(".settings")
    assert page.locator("#cuts canvas").count()


@pytest.mark.parametrize(
    "flags",
    [
        "--columns x0",
        "--metric cosine --eps 1e-5",
        "--columns x0,x1,id --scale standard --eps 0.3",
        "--eps 1e-9 --min-pts 99",
        "--where id<0",
    ],
)
def test_any_space_is_drawn(command, open_page, flags):
    table(POINTS).to_parquet("in.parquet")
    command(f"{CLUSTER} {flags}")
    assert ".123456" not in Path("r.html").read_text()
    assert bool(open_page().locator("#map canvas").count()) == ("where" not in flags)


@pytest.mark.slow
def test_many_ragged_clusters_fit_the_page_and_neighbours_differ(spark, tmp_path):
    points = np.random.default_rng(0).uniform(0, 600, (480_000, 2))
    found = slabscan.fit(*frame(spark, points), eps=1, min_pts=2)
    assert found.summary.clusters > MOST_DOTS / 2
    found.report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 10_000_000
    assert "largest have an outline" in (tmp_path / "r.html").read_text()
    drawn = map_of(found._outcome)
    colours = drawn.clusters["colour"].to_numpy()
    one, other = shapely.STRtree(drawn.outlines).query(drawn.outlines, "intersects")
    assert (one != other).sum() > 100
    assert (colours[one] != colours[other])[one != other].all()


def test_a_result_shows_itself(spark, open_page, tmp_path):
    found = slabscan.fit(*frame(spark, POINTS), eps=2, min_pts=6)
    assert repr(found) == str(found.summary)
    (tmp_path / "notebook.html").write_text(f"<body class=drawn>{found._repr_html_()}")
    inner = open_page(tmp_path / "notebook.html").frame_locator("iframe")
    inner.locator("body.drawn #map canvas").first.wait_for()


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("name", "kind", "progress", "is_shown"),
    [
        ("stderr", Terminal, True, True),
        ("stdout", Notebook, True, True),
        ("stderr", Terminal, False, False),
        ("stderr", io.StringIO, True, False),
    ],
)
def test_progress(spark, monkeypatch, name, kind, progress, is_shown):
    monkeypatch.setattr(f"sys.{name}", stream := kind())
    slabscan.dbscan(*frame(spark, POINTS[:9]), eps=2, min_pts=6, progress=progress)
    assert ("sample > plan > cluster" in stream.getvalue()) == is_shown


def test_the_package_lists_only_what_is_public():
    assert all(hasattr(slabscan, name) for name in dir(slabscan))
    assert {"fit", "kdist", "sklearn"} < set(dir(slabscan))
    assert not {"api", "import_module", "errors"} & set(dir(slabscan))
