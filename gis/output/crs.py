"""Comparing CRSs by what they mean, and not by their code or spelling."""

from __future__ import annotations

import math

from osgeo import osr
from qgis.core import QgsCoordinateReferenceSystem

from ...core.api.files import WriteError
from ...core.api.output.crs import OutputCrs, Point, same_place
from .gdal_errors import raising_gdal_errors


def full_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)


def output_crs(crs: QgsCoordinateReferenceSystem) -> OutputCrs:
    """QGIS gives some CRSs the code of one that is only similar."""
    wkt, code = full_wkt(crs), crs.authid()
    coded = QgsCoordinateReferenceSystem("" if code.startswith("USER:") else code)
    return OutputCrs(wkt, crs.toWkt(), coded.isValid() and same_crs(wkt, full_wkt(coded)))


def spatial_reference(wkt: str) -> osr.SpatialReference:
    """With x east and y north, as QGIS has them; None for an empty `wkt`."""
    if not wkt:
        return None
    reference = osr.SpatialReference(wkt)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def wkt_of(reference: osr.SpatialReference | None) -> str:
    return "" if reference is None else reference.ExportToWkt(["FORMAT=WKT2_2018"])


def same_crs(first: str, second: str, point: Point | None = None) -> bool:
    """Whether two WKTs are equivalent, or at least agree on where `point` is."""
    if not first or not second:
        return first == second
    ends = spatial_reference(first), spatial_reference(second)
    # `IsSame` overlooks a datum shift that only one of them has.
    if ends[0].IsSame(ends[1]) and _has_shift(ends[0]) == _has_shift(ends[1]):
        return True
    return point is not None and same_place(_degrees(first, point), _degrees(second, point))


def _has_shift(reference: osr.SpatialReference) -> bool:
    return "BOUNDCRS[" in wkt_of(reference)


def _degrees(wkt: str, point: Point) -> Point | None:
    try:
        with raising_gdal_errors():
            ends = spatial_reference(wkt), spatial_reference(osr.SRS_WKT_WGS84_LAT_LONG)
            longitude, latitude, _ = osr.CoordinateTransformation(*ends).TransformPoint(*point)
    except WriteError:
        return None
    return (longitude, latitude) if math.isfinite(longitude) else None
