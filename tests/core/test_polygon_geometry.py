import numpy as np
import pytest
import shapely
from shapely import box

from roofpin.core.geometry import iou, rasterise


@pytest.mark.parametrize("seed", range(10))
def test_a_pixel_is_covered_when_its_centre_is(seed):
    random = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(random.uniform(90, 150, (6, 2))), 14, quad_segs=2)
    polygons = np.array([discs[0] - discs[0].buffer(-5), discs[1] | discs[2], *discs[3:]])
    polygons[-1] = polygons[-1].reverse()
    x, y = 100 + 0.5 * (np.arange(80) + 0.5), 140 - 0.7 * (np.arange(50) + 0.5)
    expected = shapely.contains_xy(shapely.union_all(polygons), x, y[:, None])
    assert (rasterise(polygons, (50, 80), (100, 140), (0.5, -0.7)) == expected).all()


def test_polygons_in_pixels_need_no_grid():
    assert np.argwhere(rasterise(box(1, 2, 3, 3), (4, 5, 3))).tolist() == [[2, 1], [2, 2]]
    assert rasterise(box(-1e12, -1e12, 1e12, 1e12), (4, 5)).all()
    assert not rasterise(shapely.Polygon(), (4, 5)).any()


def test_iou_of_one_pair_and_of_many():
    assert iou(box(0, 0, 2, 1), box(1, 0, 3, 1)) == pytest.approx(1 / 3)
    shapes = np.array([box(0, 0, 1, 1), shapely.Polygon()])
    assert iou(shapes, shapes).tolist() == [1, 0]
