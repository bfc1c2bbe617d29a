import numpy as np
import shapely
import torch
from scipy.ndimage import map_coordinates

from roofpin.core.align.outlines import Edges
from roofpin.core.align.surfaces import correlate
from roofpin.core.engine.job import Job


def test_surfaces_equal_sums_along_the_moved_outlines():
    random = np.random.default_rng(0)
    maps = random.standard_normal((2, 150, 170)).astype(np.float32)
    shapes = [
        shapely.box(8.2, 9.7, 20, 15),
        shapely.Point(90, 80).buffer(50),
        shapely.box(150, 130, 161, 141),
    ]
    rim = Edges.of(np.array(shapes)).dense_points(1)
    weights = random.standard_normal((len(rim), 2))
    found = torch.zeros(3, 13, 13)
    for owners, surfaces in correlate(torch.tensor(maps), rim, weights, 6, Job()):
        found[owners] = surfaces
    for x, y in [(0, 0), (-6, 6), (6, -6), (2, 5)]:
        at = (rim.points + np.array([x, y]) - 0.5).T[::-1]
        values = sum(map_coordinates(m, at, order=1) * w for m, w in zip(maps, weights.T))
        np.testing.assert_allclose(
            found[:, y + 6, x + 6], np.bincount(rim.owner, values), atol=1e-3
        )


def test_normals_point_out_of_shells_and_into_holes_however_rings_are_wound():
    block = shapely.box(0, 0, 9, 9) - shapely.box(3, 3, 6, 6)
    shapes = np.array(
        [block.reverse(), shapely.box(20, 0, 25, 5), block | shapely.box(12, 0, 15, 3)]
    )
    rim = Edges.of(shapes).dense_points(1)
    assert not shapely.contains_xy(shapes[rim.owner], *(rim.points + 0.1 * rim.normals).T).any()
    assert shapely.contains_xy(shapes[rim.owner], *(rim.points - 0.1 * rim.normals).T).all()
    np.testing.assert_allclose(np.bincount(rim.owner, rim.lengths), shapely.length(shapes))
