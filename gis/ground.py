"""QGIS's coordinate systems and rectangles as the pipeline takes them."""

from __future__ import annotations

import math

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
)

from ..core.pipeline.extent import Extent
from ..core.pipeline.ground import Ground

WGS84 = "EPSG:4326"


class QgisProjection:
    """Building one is slow; using it is not."""

    def __init__(
        self, crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext
    ) -> None:
        self.crs = crs
        self.name: str = crs.userFriendlyIdentifier()
        self.is_geographic: bool = crs.isGeographic()
        self.is_web_mercator: bool = crs.authid() == "EPSG:3857"
        self._transform = QgsCoordinateTransform(crs, QgsCoordinateReferenceSystem(WGS84), context)

    def to_degrees(self, x: float, y: float) -> tuple[float, float]:
        return self._convert(x, y, Qgis.TransformDirection.Forward)

    def from_degrees(self, longitude: float, latitude: float) -> tuple[float, float]:
        return self._convert(longitude, latitude, Qgis.TransformDirection.Reverse)

    def _convert(self, x: float, y: float, way: Qgis.TransformDirection) -> tuple[float, float]:
        try:
            point = self._transform.transform(QgsPointXY(x, y), way)
        except QgsCsException:
            return math.nan, math.nan
        return point.x(), point.y()


def ground_of(crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext) -> Ground:
    return Ground(QgisProjection(crs, context))


def extent_of(rectangle: QgsRectangle) -> Extent:
    return Extent(
        rectangle.xMinimum(), rectangle.yMinimum(), rectangle.xMaximum(), rectangle.yMaximum()
    )


def corner_of(shape: QgsGeometry) -> tuple[float, float]:
    """Its first vertex. `vertexAt` finds none in a polyhedral surface or a TIN."""
    corner = shape.vertexAt(0)
    corner = next(shape.vertices(), corner) if corner.isEmpty() else corner
    return corner.x(), corner.y()
