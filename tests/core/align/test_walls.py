import numpy as np
import pytest
import shapely
from shapely import Polygon, affinity, box

from roofpin.core.align import walls
from roofpin.core.align.outlines import Edges
from roofpin.core.align.walls import join
from roofpin.core.api.align import Shapes
from roofpin.core.engine.threads import ThreadRunner
from roofpin.core.pipeline.align import layout
from roofpin.core.pipeline.reading import Reading
from roofpin.core.pipeline.work import Work
from roofpin.core.standalone.rasters import open_raster
from roofpin.scripts.town import CORNER
from support.rasters import photograph, write

HOUSE = box(0, 0, 10, 8)
NEIGHBOURS = {
    "the same vertices": (box(10, 0, 20, 8), True),
    "a T-junction": (box(10, 2, 20, 5), True),
    "a sliver of a gap": (box(10.08, 1, 20, 9), True),
    "a sliver of overlap": (box(9.93, 1, 20, 9), True),
    "a wedge": (Polygon([(10, 0), (20, 0), (20, 8), (10.07, 8)]), True),
    "a part inside": (box(0, 0, 4, 4), True),
    "a part in the middle": (box(2, 2, 6, 6), True),
    "a wall of many vertices": (box(10.05, 2, 20, 9).segmentize(0.01), True),
    "an alley of many vertices": (box(10.3, 2, 20, 9).segmentize(0.01), False),
    "an alley": (box(10.3, 0, 20, 8), False),
    "a touching corner": (box(10, 8, 20, 16), False),
    "a corner on the wall": (Polygon([(10, 4), (14, 0), (18, 4), (14, 8)]), False),
    "a chance overlap": (box(7, 3, 17, 11), False),
}


@pytest.mark.parametrize("angle", [0, 33])
@pytest.mark.parametrize("unit", [1, 111_000])
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_what_counts_as_a_wall(name, unit, angle):
    other, joined = NEIGHBOURS[name]
    pair = [affinity.rotate(shape, angle, (0, 0)) for shape in (HOUSE, other.reverse())]
    pair = np.array([affinity.scale(shape, 1 / unit, 1 / unit, origin=(0, 0)) for shape in pair])
    first, second = join(pair, np.tile(unit * np.eye(2), (2, 1, 1)))
    assert (first == second) == joined


def test_a_house_in_a_courtyard_joins_the_block():
    shapes = np.array([box(-5, -5, 30, 30) - box(0, 0, 20, 20), HOUSE, box(12, 12, 16, 16)])
    assert list(join(shapes, np.tile(np.eye(2), (3, 1, 1)))) == [0, 0, 1]


def test_walls_are_found_across_strips(monkeypatch, tmp_path):
    monkeypatch.setattr(layout, "STRIP", 2)
    corners = [CORNER + np.array([x, y]) for x in (0, 9) for y in (0, 5, 10, 15.5, 20.5)]
    shapes = Shapes.of([box(*corner, *corner + 5).wkb for corner in corners])
    reading = Reading.unaligned(np.arange(10), shapes, np.zeros(10, bool))
    with open_raster(write(tmp_path / "image.tif", photograph())) as imagery:
        laid_out = layout.lay_out(reading, imagery, True, Work(ThreadRunner()))
    assert list(laid_out.group_of) == [0, 0, 0, 2, 2, 1, 1, 1, 3, 3]


def test_the_edges_compared_grow_with_the_vertices_and_not_their_square():
    pair = shapely.segmentize([HOUSE, box(10, 0, 20, 8)], 0.004)
    edges = Edges.of(pair)
    assert walls._edges_to_compare(edges, np.array([[0], [1]]), 0.1).shape[1] < 10 * len(edges)
