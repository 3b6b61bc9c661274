"""The polygon around a cluster, without Spark."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from slabscan.reports.outlining import polygons
from slabscan.reports.outlining.cells import Grids, distinct
from slabscan.reports.outlining.polygons import MOST_VERTICES, areas_of, outlines_of
from slabscan.reports.plane import Plane
from slabscan.space import Space

from .strategies import randoms

FLAT = Plane(Space("euclidean", ("x", "y")), (0, 1))
GLOBE = Plane(Space("haversine", ("lat", "lon")), (1, 0))


def outline(places, eps, plane=FLAT, parts=1):
    grids = Grids.near(places[:1], np.array([float(eps)]), plane)
    cells = [
        distinct([grids.cells_of(some, np.zeros(len(some), np.intp))])
        for some in np.array_split(places, parts)
    ]
    (shape,) = outlines_of(distinct(cells), grids)[1]
    assert shape.is_valid
    assert shape.area > 0
    assert shapely.intersects_xy(shape, *places.T).all()
    assert shapely.get_num_coordinates(shape) <= MOST_VERTICES
    assert all(part.exterior.is_ccw for part in shapely.get_parts(shape))
    return shape


def walk(random, count):
    """Each step is at most 1 long, and some are just that."""
    angles = np.cumsum(random.normal(size=count) * random.choice([0.1, 1, 10]))
    lengths = np.minimum(random.uniform(0, 2, (count, 1)), 1)
    return np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]) * lengths, axis=0)


@given(randoms, st.sampled_from([1, 2, 30, 5000]), st.sampled_from([1e-6, 1, 1e50]))
def test_one_polygon_holds_every_row_however_they_arrive(random, count, eps):
    places = (walk(random, count) + random.choice([0, -1e6])) * eps
    shape = outline(places, eps)
    assert shape.geom_type == "Polygon"
    assert outline(places, eps, parts=min(count, 7)) == shape


@given(randoms, st.sampled_from([179.99, -180, 0]), st.sampled_from([0, 60, 89.99, -90]))
def test_anywhere_on_the_globe(random, longitude, latitude):
    metres = random.choice([50, 5e4, 3e7])
    places = walk(random, 200) * metres / 2e5 + [longitude, latitude]
    places = np.column_stack([(places[:, 0] + 180) % 360 - 180, places[:, 1].clip(-90, 90)])
    assert shapely.box(-180, -90, 180, 90).covers(outline(places, metres, GLOBE))


def test_the_date_line_splits_an_outline():
    shape = outline(np.array([[179.999, 10], [-179.999, 10]]), 500, GLOBE)
    assert len(shape.geoms) == 2
    assert all(part.bounds[2] - part.bounds[0] < 0.01 for part in shape.geoms)


def test_a_ring_road_is_not_filled_in():
    angles = np.linspace(0, 2 * np.pi, 2000)
    shape = outline(np.column_stack([np.cos(angles), np.sin(angles)]) * 50, 1)
    assert not shape.contains(shapely.Point(0, 0))
    assert shape.area < 0.4 * shape.convex_hull.area


def test_a_grid_of_streets_has_few_vertices():
    along, streets = np.meshgrid(np.arange(0, 120, 0.5), np.arange(0, 121, 12))
    one_way = np.column_stack([along.ravel(), streets.ravel()])
    assert outline(np.vstack([one_way, one_way[:, ::-1]]) - 60, 1).area < 140**2


@pytest.mark.parametrize("latitude", [0, 70])
def test_a_single_spot_has_about_the_area_of_half_its_neighbourhood(latitude):
    shape = outline(np.array([[5.0, latitude]]), 200, GLOBE)
    assert 0.7 < areas_of(np.array([shape]), is_globe=True)[0] / (np.pi * 100**2) < 2


def test_a_hole_stays_inside_a_shell_whose_bulge_would_be_simplified_away():
    shell = shapely.LinearRing([(0, 0), (20, 0), (20, 20), (10, 20.7), (0, 20)])
    hole = shapely.LinearRing([(5, 5), (10, 20.3), (15, 5)])
    rings = np.array([shell, hole])
    each_alone = shapely.simplify(rings, polygons._TOLERANCE, preserve_topology=False)
    assert not shapely.Polygon(each_alone[0], each_alone[1:]).is_valid
    (shape,) = polygons._simplified(rings, np.array([True, False]), np.array([0]))
    assert shape.is_valid
    assert len(shape.interiors) == 1
