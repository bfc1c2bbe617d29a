import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from roofpin.core.geometry import iou
from roofpin.core.roofs.squaring import regularise

BUILDINGS = {
    "rectangle": box(0, 0, 60, 35),
    "long shed": box(0, 0, 110, 18),
    "L": box(0, 0, 70, 60) - box(35, 30, 70, 60),
    "T": box(0, 0, 90, 30) | box(30, 30, 60, 70),
    "courtyard": box(0, 0, 90, 80) - box(25, 22, 65, 58),
    "cut corner": shapely.Polygon([(0, 0), (80, 0), (80, 25), (40, 60), (0, 60)]),
    "wedge": shapely.Polygon([(0, 0), (90, 0), (60, 45), (0, 45)]),
}


def as_traced(shape, seed=0):
    """With rounded corners and a wavy edge, as SAM draws it."""
    rounded = shape.buffer(-3).buffer(6).buffer(-3).segmentize(3)
    return shapely.transform(rounded, lambda p: p + 0.6 * np.sin(p[:, ::-1] / 2 + seed)).buffer(0)


def corners(shape):
    return shapely.get_num_coordinates(shape) - 1 - len(shape.interiors)


@pytest.mark.parametrize("name", BUILDINGS)
@pytest.mark.parametrize("turn", [0, 17, 45, 71])
def test_a_building_gets_its_own_corners_back(name, turn):
    true = affinity.translate(affinity.rotate(BUILDINGS[name], turn), 5e5, 5e6)
    drawn = regularise(as_traced(true, turn), 1)
    assert corners(drawn) == corners(true)
    assert iou(drawn, true) > 0.95


def test_walls_meet_at_right_angles():
    drawn = regularise(as_traced(affinity.rotate(BUILDINGS["L"], 25)), 1)
    walls = np.diff(shapely.get_coordinates(drawn), axis=0)
    assert (walls * np.roll(walls, 1, axis=0)).sum(axis=1) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("is_building", [True, False])
def test_a_tank_becomes_a_circle(is_building):
    drawn = regularise(as_traced(shapely.Point(7, 9).buffer(30)), 1, is_building)
    radii = np.linalg.norm(shapely.get_coordinates(drawn) - drawn.centroid.coords[0], axis=1)
    assert np.ptp(radii) < 1e-6
    assert radii[0] == pytest.approx(30, abs=0.5)


def test_a_pond_keeps_its_free_shape():
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    radii = 40 + 9 * np.sin(3 * angles) + 5 * np.cos(5 * angles)
    pond = shapely.Polygon(np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None])
    drawn = regularise(pond, 1, is_building=False)
    assert iou(drawn, pond) > 0.9
    assert shapely.distance(shapely.points(drawn.exterior.coords), pond.exterior).max() < 1e-6


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)), min_size=1, max_size=7))
def test_any_blob_gives_a_valid_polygon_that_resembles_it(points):
    blob = shapely.LineString([(30, 30), *points]).buffer(4)
    drawn = regularise(blob, 1)
    assert drawn.is_valid
    assert drawn.geom_type == "Polygon"
    assert iou(drawn, blob) > 0.7
