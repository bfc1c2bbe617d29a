"""Candidates as features, and as georeferenced masks."""

from __future__ import annotations

import numpy as np
from qgis.core import (
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsRectangle,
)

from ...core.api.align import Shapes
from ...core.api.masks import Burn
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.finder import Candidate
from ...core.pipeline.locate.run import FIELD_TYPES
from ...core.pipeline.work import Work
from ..align.schema import new_field
from ..ground import extent_of
from ..output.crs import output_crs
from ..output.geotiff import GeoTiff
from ..settings import PLUGIN_ROOT

STYLE = PLUGIN_ROOT / "resources" / "styles" / "locate.qml"
FIELD_NAMES = (*FIELD_TYPES, "rp_src_id", "rp_mask")
_MASK_PIXELS = 16_384  # to a side at most
_MASK_MARGIN = 4


def result_fields(source_id: QgsField, *more: QgsField) -> QgsFields:
    """`rp_src_id` gets the type of `source_id`."""
    fields = QgsFields()
    for name, kind in FIELD_TYPES.items():
        fields.append(new_field(name, kind))
    for field in (QgsField("rp_src_id", source_id.type()), *more):
        fields.append(field)
    return fields


def geometry_of(candidate: Candidate) -> QgsGeometry:
    """In the imagery's CRS."""
    shape = QgsGeometry()
    shape.fromWkb(candidate.outline.wkb)
    return shape


def mask_of(shapes: dict[int, QgsGeometry], imagery: Imagery, work: Work) -> GeoTiff:
    """On the imagery's pixel grid: each shape's number inside it, and no data outside."""
    box = QgsRectangle(next(iter(shapes.values())).boundingBox())
    for shape in shapes.values():
        box.combineExtentWith(shape.boundingBox())
    metres = imagery.ground.sides_in_metres(extent_of(box))
    resolution = max(
        imagery.native_resolution(box.center().x(), box.center().y()) or 0.1,
        metres.max() / _MASK_PIXELS,
    )
    corner, step = imagery.grid(box.center().x(), box.center().y(), resolution)
    first = np.floor(([box.xMinimum(), box.yMaximum()] - corner) / step) - _MASK_MARGIN
    last = np.ceil(([box.xMaximum(), box.yMinimum()] - corner) / step) + _MASK_MARGIN
    (left, top), (columns, rows) = corner + first * step, (last - first).astype(int).tolist()
    grid = (float(left), float(top)), (float(step[0]), float(step[1]))
    outlines = Shapes.of([shape.asWkb().data() for shape in shapes.values()])
    numbers = np.array(list(shapes), np.uint8 if max(shapes) < 256 else np.uint16)
    pixels = work.call(Burn(outlines, numbers, 0, (rows, columns), *grid))
    return GeoTiff(pixels[None], *grid, output_crs(imagery.crs), no_data=0)
