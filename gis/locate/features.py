"""Candidates as features, and as georeferenced masks."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsRectangle,
)

from ...core.api.errors import RoofPinError
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.finder import Candidate
from ...core.pipeline.locate.run import FIELD_TYPES
from ..align.schema import new_field
from ..ground import extent_of
from ..output import staged
from ..settings import PLUGIN_ROOT

STYLE = PLUGIN_ROOT / "resources" / "styles" / "locate.qml"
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


def write_mask(path: Path, shapes: dict[int, QgsGeometry], imagery: Imagery) -> None:
    """A GeoTIFF on the imagery's pixel grid: each shape's number inside it, and no data outside."""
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
    kind = gdal.GDT_Byte if max(shapes) < 256 else gdal.GDT_UInt16
    with staged(path) as draft, gdal.ExceptionMgr():
        try:
            raster = gdal.GetDriverByName("MEM").Create("", columns, rows, 1, kind)
            raster.SetGeoTransform((left, step[0], 0, top, 0, step[1]))
            raster.SetProjection(
                imagery.crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)
            )
            raster.GetRasterBand(1).SetNoDataValue(0)
            for number, shape in shapes.items():
                _burn(raster, shape, number)
            options = ["COMPRESS=DEFLATE"]
            gdal.GetDriverByName("GTiff").CreateCopy(str(draft), raster, 1, options).FlushCache()
        except RuntimeError as error:
            raise RoofPinError(
                f"{path} could not be written; choose a writable folder with free space."
            ) from error


def _burn(raster: gdal.Dataset, shape: QgsGeometry, value: int) -> None:
    source = ogr.GetDriverByName("GPKG").CreateDataSource(":memory:")
    layer = source.CreateLayer("shape", raster.GetSpatialRef())
    feature = ogr.Feature(layer.GetLayerDefn())
    feature.SetGeometry(ogr.CreateGeometryFromWkb(bytes(shape.asWkb())))
    layer.CreateFeature(feature)
    gdal.RasterizeLayer(raster, [1], layer, burn_values=[value])
