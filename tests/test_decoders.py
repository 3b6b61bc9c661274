"""Numbers, times and points in text or bytes."""

import struct
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slabscan.errors import InputError
from slabscan.points import geometry
from slabscan.points.geometry import PointShapes, X, Y, Z
from slabscan.points.numbers import times_as_seconds
from slabscan.points.text_numbers import NumberText, decimal_mark
from slabscan.points.text_times import TimeText, date_order


def decoded(decoder, *values):
    return [axis.to_pylist() for axis in decoder.decode(pa.array(values))]


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@given(st.lists(st.floats().map(repr) | st.text("01.eE+-_ xinfa", max_size=5), min_size=1))
def test_the_quick_cast_gives_the_numbers_that_the_pattern_gives(texts):
    decoder = NumberText("x")
    for some in (texts, *([text] for text in texts)):
        assert decoder.parse(pa.array(some)).equals(decoder._match_and_cast(pa.array(some)))


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.5", " 2 ", "NA", "1e3"], [1.5, 2, None, 1000]),
        (["1,5", "1.234,5", "\u22122"], [1.5, 1234.5, -2]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1 234,5"], [1234.5]),
    ],
)
def test_numbers(texts, numbers):
    assert decoded(NumberText("x", decimal_mark(texts)), *texts) == [numbers]


@pytest.mark.parametrize("text", ["Inf", "10 Mar 2026", "\u2013", "1.2.3"])
def test_a_decimal_comma_is_suggested_only_where_it_would_help(text):
    with pytest.raises(InputError, match="leave it empty") as error:
        decoded(NumberText("x"), "1", text)
    assert "decimal" not in str(error.value)
    with pytest.raises(InputError, match='decimal="comma"'):
        decoded(NumberText("x"), "1", "1,5")


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("10 Mar 2026", (2026, 3, 10)),
        ("2026/03/10", (2026, 3, 10)),
        ("25.03.2026", (2026, 3, 25)),
        ("3/25/2026 1:05 PM", (2026, 3, 25, 13, 5)),
        ("3/25/2026 12:05 am", (2026, 3, 25, 0, 5)),
        ("Tuesday, March 10th, 2026 at 9:30", (2026, 3, 10, 9, 30)),
        ("10-Mar-26", (2026, 3, 10)),
        ("2026-03", (2026, 3, 1)),
        ("2026-03-10T01:02:03.5+02:00", (2026, 3, 9, 23, 2, 3, 500_000)),
        ("2026-07-01 12:00 Europe/Paris", (2026, 7, 1, 10)),
    ],
)
def test_dates_as_people_write_them(text, time):
    assert decoded(TimeText("t", date_order("t", [text.split()[0]])), text) == [[seconds(*time)]]


def test_the_order_of_day_and_month_needs_one_date_that_shows_it():
    with pytest.raises(InputError, match='date_format="dmy" or date_format="mdy"'):
        date_order("t", ["01/02/2026", "03/04/2026"])
    assert date_order("t", ["01/02/2026", "13/04/2026"]) == "dmy"
    assert date_order("t", ["01/02/2026", "04/13/2026"]) == "mdy"


@pytest.mark.parametrize("text", ["31/02/2026", "2026-03-10 25:00", "2026-03-10 10:00 XYZ", "soon"])
def test_an_impossible_time_is_refused(text):
    with pytest.raises(InputError, match="no date or time"):
        decoded(TimeText("t", "dmy"), "2026-03-10", text)


def test_a_pattern_for_dates():
    assert decoded(TimeText("t", "%Y%m%d"), "20260310", "") == [[seconds(2026, 3, 10), None]]


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1),
    st.sampled_from(["T", " "]),
    st.sampled_from(["hours", "minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from(["", "Z", "+05:30", "-0800"]),
)
def test_the_quick_cast_gives_the_times_that_the_pattern_gives(times, between, precision, zone):
    texts = pa.array([time.isoformat(between, precision) + zone for time in times])
    found = TimeText("t").parse(texts)
    assert found.null_count == 0
    assert found.equals(TimeText("t")._match_and_add_up(texts))


@given(
    st.lists(st.none() | st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1),
    st.sampled_from([2, 3]),
    st.sampled_from([("iso", False), ("extended", False), ("extended", True)]),
)
def test_plain_wkb_is_read_as_shapely_reads_it(points, dimensions, form):
    shapes = [
        point and shapely.Point(point[:dimensions]) for point in [(0, 0, 0), (1, 2, 3), *points]
    ]
    shapes = shapely.set_srid(shapes, 4326)
    values = pa.array(shapely.to_wkb(shapes, flavor=form[0], include_srid=form[1]))[1:]
    quick = geometry._axes_if_all_plain(values)
    assert_array_equal(quick, geometry._axes_of_any("g", values)[:dimensions])


@pytest.mark.parametrize(
    "value",
    [
        "POINT (1 2)",
        " point(1 2) ",
        "SRID=4326;POINT(1 2)",
        "MULTIPOINT ((1 2))",
        shapely.Point(1, 2).wkb_hex,
        shapely.Point(1, 2).wkb,
        struct.pack(">BIdd", 0, 1, 1, 2),
    ],
)
def test_a_point_in_any_spelling(value):
    assert decoded(PointShapes("g", (Y, X)), value) == [[2], [1]]


def test_an_empty_point_is_a_missing_one():
    assert np.isnan(decoded(PointShapes("g", (X, Y)), "POINT EMPTY", "", "NA", None)).all()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("LINESTRING (0 0, 1 1)", "a LineString, which is no point"),
        ("MULTIPOINT ((0 0), (1 1))", "a MultiPoint, which is no point"),
        (shapely.box(0, 0, 1, 1).wkb, "a Polygon, which is no point"),
        ("POINT (1)", "no point in WKB or WKT"),
        (b"\x01\x01\x00\x00\x00 short", "no point in WKB or WKT"),
        ("POINT (1 2)", "points with z and points without"),
    ],
)
def test_what_is_no_point_is_named(value, message):
    with pytest.raises(InputError, match=message):
        decoded(PointShapes("g", (X, Y, Z), has_z=True), value)


@given(st.sampled_from([("s", 10**6), ("ms", 1000), ("us", 1)]), st.data())
def test_times_of_any_unit_round_as_their_microseconds_do_in_spark(unit, drawn):
    name, microseconds = unit
    most = 3 * 10**17 // microseconds  # beyond the year 9999
    ticks = drawn.draw(st.lists(st.none() | st.integers(-most, most)))
    expected = [None if tick is None else float(tick * microseconds) / 1e6 for tick in ticks]
    times = pa.array([0, *ticks], pa.timestamp(name, "UTC"))[1:]
    assert times_as_seconds(times).to_pylist() == expected
