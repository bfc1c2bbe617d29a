"""Candidates as features, and as georeferenced masks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsRectangle,
    QgsVectorLayer,
)

from ...core.api.errors import RoofPinError
from ..imagery import Imagery
from ..output import staged
from ..settings import PLUGIN_ROOT
from .area import sides_in_metres
from .finder import Candidate, Finder, Finding

STYLE = PLUGIN_ROOT / "resources" / "styles" / "locate.qml"
_COLUMNS = {
    "rp_click": "integer",
    "rp_rank": "integer",
    "rp_score": "double",
    "rp_verdict": "string",
    "rp_area_m2": "double",
    "rp_lon": "double",
    "rp_lat": "double",
    "rp_photo": "string",
    "rp_px": "double",
    "rp_py": "double",
    "rp_view": "string",
    "rp_method": "string",
}
_MASK_PIXELS = 16_384  # to a side at most
_MASK_MARGIN = 4


def result_fields(record_id: QgsField | None = None, **more: str) -> QgsFields:
    """`rp_src_id` has the type of `record_id`, unless `more` gives it one."""
    columns = {**_COLUMNS, "rp_src_id": "long", **more}
    # Type names, unlike Qt's type codes, are the same from QGIS 3.34 to 4.
    uri = "None?" + "&".join(f"field={name}:{kind}(0,0)" for name, kind in columns.items())
    fields = QgsFields(QgsVectorLayer(uri, "", "memory").fields())
    if record_id is not None:
        fields.remove(fields.lookupField("rp_src_id"))
        fields.append(QgsField("rp_src_id", record_id.type()))
    return fields


def attributes(
    finder: Finder, finding: Finding, candidate: Candidate, click: int, rank: int
) -> dict[str, Any]:
    return {
        "rp_click": click,
        "rp_rank": rank,
        "rp_score": candidate.outline.score,
        "rp_verdict": finding.leads.verdict.value,
        "rp_area_m2": candidate.area_m2,
        "rp_lon": candidate.lon_lat[0],
        "rp_lat": candidate.lon_lat[1],
        "rp_photo": finder.photo.path,
        "rp_px": finding.click[0],
        "rp_py": finding.click[1],
        "rp_view": finder.photo.view.value,
        "rp_method": finder.models.method.value,
        "rp_src_id": candidate.record,
    }


def write_mask(path: Path, shapes: dict[int, QgsGeometry], imagery: Imagery) -> None:
    """A GeoTIFF on the imagery's pixel grid: each shape's number inside it, and no data outside."""
    box = QgsRectangle(next(iter(shapes.values())).boundingBox())
    for shape in shapes.values():
        box.combineExtentWith(shape.boundingBox())
    metres = sides_in_metres(imagery, box)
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
