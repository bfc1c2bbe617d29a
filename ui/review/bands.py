"""Rubber bands over the map, for shapes in one layer's CRS."""

from __future__ import annotations

from qgis.core import Qgis, QgsGeometry, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor


class RubberBands:
    def __init__(self, canvas: QgsMapCanvas, layer: QgsVectorLayer) -> None:
        self._canvas, self._layer = canvas, layer
        self._bands: list[QgsRubberBand] = []

    def remove(self) -> None:
        for band in self._bands:
            sip.delete(band)  # now, and not on whichever thread next collects garbage

    def view(self) -> QgsRectangle:
        return self._canvas.mapSettings().mapToLayerCoordinates(self._layer, self._canvas.extent())

    def add(
        self, colour: str, width: int, style: Qt.PenStyle = Qt.PenStyle.SolidLine
    ) -> QgsRubberBand:
        band = QgsRubberBand(self._canvas)
        band.setStrokeColor(QColor(colour))
        band.setSecondaryStrokeColor(QColor(0, 0, 0, 130))
        band.setBrushStyle(Qt.BrushStyle.NoBrush)
        band.setLineStyle(style)
        band.setWidth(width)
        self._bands.append(band)
        return band

    def draw(self, band: QgsRubberBand, shapes: list[QgsGeometry]) -> None:
        band.reset(Qgis.GeometryType.Polygon)
        shapes = [shape for shape in shapes if not shape.isEmpty()]
        for number, shape in enumerate(shapes, 1):
            band.addGeometry(shape, self._layer.crs(), number == len(shapes))
