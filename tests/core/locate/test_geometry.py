import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from roofpin.core.api.imagery import Patch
from roofpin.core.api.locate import Silhouette
from roofpin.core.geometry import iou, rasterise
from roofpin.core.imagery import own_grid
from roofpin.core.locate.leads import bearing_in, make_lead
from roofpin.core.locate.poses import USUAL_FOCAL, Lens
from roofpin.core.roofs.polygons import trace
from roofpin.core.vision.pictures import cell_centres, project, rotation, warp
from roofpin.scripts.locate_views import Shot


@st.composite
def images(draw):
    """Imagery in degrees, metres or feet, with oblong pixels, on a grid that is off true north."""
    unit = draw(st.sampled_from([111_320.0, 1.0, 0.3048]))
    metres = np.array([draw(st.floats(0.2, 0.6)), -draw(st.floats(0.2, 0.6))])
    origin = draw(st.floats(-9e6, 9e6)) / unit, draw(st.floats(-9e6, 9e6)) / unit
    to_ground = unit * rotation(draw(st.floats(-0.1, 0.1)))[:2, :2]
    pixels = np.full((60, 80, 4), 255, np.uint8)
    return own_grid(Patch(pixels, origin, tuple(metres / unit), (0, 0), to_ground))


@given(images(), st.floats(0, 50), st.floats(0, 50))
def test_pixel_and_map_coordinates_round_trip(image, x, y):
    ring = np.array([(x, y), (x + 9, y), (x, y + 7)])
    lead = make_lead(image, np.array([x, y]), 1, [Silhouette(ring)])
    assert image.to_pixels(np.array(lead.point)) == pytest.approx((x, y), abs=1e-6)
    assert image.to_pixels(lead.silhouettes[0].ring) == pytest.approx(ring, abs=1e-6)
    assert shapely.box(*lead.window).contains(shapely.Polygon(lead.silhouettes[0].ring))


@given(images(), st.floats(0, 360))
def test_a_bearing_is_one_metre_from_true_north(image, degrees):
    expected = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    assert image.to_ground @ bearing_in(image, degrees) == pytest.approx(expected, abs=1e-9)


@given(images(), st.floats(0, 90))
def test_a_shape_survives_the_trip_through_a_mask(image, turn):
    in_pixels = affinity.rotate(shapely.box(15, 18, 50, 40), turn)
    mask = rasterise(
        shapely.transform(in_pixels, image.to_crs), image.valid.shape, image.origin, image.step
    )
    traced = trace(cv2.GaussianBlur(np.float32(mask) - 0.5, (0, 0), 1), np.array([30, 30]))
    assert traced.is_valid
    assert iou(traced, in_pixels) > 0.93
    assert len(traced.exterior.coords) < 16


def test_tracing_keeps_the_part_under_the_point_and_its_courtyard():
    logits = np.full((100, 100), -1, np.float32)
    logits[5:45, 5:45] = logits[50:98, 50:98] = 1
    logits[17:33, 17:33] = logits[8:10, 8:10] = -1
    traced = trace(logits, np.array([12, 30]))
    assert traced.bounds == pytest.approx((5, 5, 45, 45), abs=0.5)
    assert len(traced.interiors) == 1


@given(st.floats(0, 50))
def test_a_lens_agrees_with_rays_traced_in_three_dimensions(tilt):
    shot, size = Shot((0, 0), 70, 0, tilt - 90, (40, 30)), np.array([40, 30])
    rays = shot.rays()
    ground = 70 * rays[:, :2] / -rays[:, 2:] - (0, 70 * np.tan(np.radians(tilt)))
    lens = Lens(tilt, USUAL_FOCAL)
    mapped = project(lens.to_ground(size), cell_centres(*size).reshape(-1, 2))
    assert mapped * [1, -1] * lens.metres_per_pixel(size, 70) == pytest.approx(ground, rel=0.01)


def test_warping_measures_from_the_pictures_corner():
    picture = np.arange(16, dtype=np.float32).reshape(4, 4)
    assert warp(picture, np.diag([2, 2, 1.0]), (2, 2)).tolist() == [[2.5, 4.5], [10.5, 12.5]]
