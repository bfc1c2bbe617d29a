"""A footprint of the register as a candidate."""

from __future__ import annotations

import numpy as np
from qgis.core import Qgis, QgsGeometry, QgsPointXY

from ...core.api.locate import Outline, Point
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.finder import Candidate
from ..align.originals import from_wkb
from ..engine import engine_work
from ..footprints import Footprints
from ..ground import extent_of

_LOOK_METRES = 1.0


def footprint_at(place: Point, imagery: Imagery, footprints: Footprints) -> Candidate | None:
    """The smallest that holds a place in the imagery's CRS."""
    ground = imagery.ground
    around = ground.square_around(place, _LOOK_METRES)
    near = footprints.read_within([around], imagery.crs, engine_work())
    shapes = dict(zip(near.ids.tolist(), map(_polygons, near.shapes.split())))
    holding = [fid for fid, shape in shapes.items() if shape.contains(QgsPointXY(*place))]
    if not holding:
        return None
    fid = min(holding, key=lambda fid: shapes[fid].area())
    shape = shapes[fid]
    centre = tuple(shape.centroid().asPoint())
    return Candidate(
        Outline(bytes(shape.asWkb()), 1.0, place),
        extent_of(shape.boundingBox()),
        float(shape.area() * abs(np.linalg.det(ground.jacobian(*centre)))),
        ground.degrees(*centre),
        footprints.source_id_of(fid),
    )


def _polygons(wkb: bytes) -> QgsGeometry:
    shape = from_wkb(wkb)
    if not shape.isGeosValid():
        shape = shape.makeValid()
        shape.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
    return shape
