"""Candidates as features, and as georeferenced masks."""

from __future__ import annotations

from qgis.core import (
    QgsField,
    QgsFields,
    QgsGeometry,
)

from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.finder import Candidate
from ...core.pipeline.locate.masks import NO_DATA, burn_mask
from ...core.pipeline.locate.run import FIELD_TYPES
from ...core.pipeline.work import Work
from ..align.originals import from_wkb
from ..align.schema import new_field
from ..ground import extent_of
from ..output.crs import output_crs
from ..output.geotiff import GeoTiff
from ..settings import PLUGIN_ROOT

STYLE = PLUGIN_ROOT / "resources" / "styles" / "locate.qml"
FIELD_NAMES = (*FIELD_TYPES, "rp_src_id", "rp_mask", "rp_object", "rp_x", "rp_y")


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
    return from_wkb(candidate.outline.wkb)


def mask_of(shapes: dict[int, QgsGeometry], imagery: Imagery, work: Work) -> GeoTiff:
    """On the imagery's pixel grid: each shape's number inside it, and no data outside."""
    box = Extent.around([extent_of(shape.boundingBox()) for shape in shapes.values()])
    outlines = {number: shape.asWkb().data() for number, shape in shapes.items()}
    mask = burn_mask(outlines, box, imagery, work)
    return GeoTiff(mask.pixels, mask.origin, mask.step, output_crs(imagery.crs), NO_DATA)
