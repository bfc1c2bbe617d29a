"""Everything that Locate draws on the map."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from ...core.api.locate import Leads

_FOUND, _DOUBTFUL, _PHOTO = QColor("#00e5a0"), QColor("#ffb000"), QColor("#4cc3ff")
_WHITE, _SHADE = QColor("white"), QColor(0, 0, 0, 140)
_EVERYWHERE = QRectF(-1e5, -1e5, 2e5, 2e5)


@dataclass
class Drawing:
    """All in `crs`."""

    crs: QgsCoordinateReferenceSystem
    area: QgsRectangle
    station: QgsPointXY | None = None
    leads: Leads | None = None
    shapes: list[QgsGeometry] = field(default_factory=list)
    chosen: int = 0
    photo_ground: QgsGeometry | None = None
    is_sure: bool = False
    with_heat: bool = True


class LocateOverlay(QgsMapCanvasItem):
    """Projects at each repaint, so it follows panning, rotation and a change of CRS."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self.drawing: Drawing | None = None

    def draw(self, drawing: Drawing | None) -> None:
        self.drawing = drawing
        self.update()

    def boundingRect(self) -> QRectF:
        return _EVERYWHERE

    def updatePosition(self) -> None:
        self.update()

    def paint(self, painter: QPainter, *_: Any) -> None:
        if self.drawing is None:
            return
        to_map = self._canvas.mapSettings().destinationCrs()
        self._to_map = QgsCoordinateTransform(self.drawing.crs, to_map, QgsProject.instance())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        with contextlib.suppress(QgsCsException):  # the map's CRS cannot show this place
            self._paint(painter, self.drawing)

    def _paint(self, painter: QPainter, drawing: Drawing) -> None:
        leads = drawing.leads
        if leads and drawing.with_heat:
            self._paint_heat(painter, leads)
        self._stroke(painter, QgsGeometry.fromRect(drawing.area), _WHITE, 1.5, dashed=True)
        if drawing.photo_ground is not None:
            self._stroke(painter, drawing.photo_ground, _PHOTO, 1.5)
        elif leads and leads.photo_footprint is not None:
            ring = [QgsPointXY(*point) for point in leads.photo_footprint]
            self._stroke(painter, QgsGeometry.fromPolygonXY([ring]), _PHOTO, 1.5)
        if drawing.station is not None:
            self._badge(painter, self._on_screen(drawing.station), "", _PHOTO, 5)
        sure = drawing.is_sure
        for index in sorted(range(len(drawing.shapes)), key=lambda i: i == drawing.chosen):
            chosen = index == drawing.chosen
            colour = (_FOUND if sure else _DOUBTFUL) if chosen else _WHITE
            path = self._stroke(
                painter, drawing.shapes[index], colour, 3 if chosen else 1, not sure
            )
            box = path.boundingRect()
            # A corner each, since candidates are often nested.
            corner = (box.topLeft(), box.topRight(), box.bottomRight())[index % 3]
            self._badge(painter, corner, str(index + 1), colour, 8)

    def _on_screen(self, point: QgsPointXY) -> QPointF:
        return self.toCanvasCoordinates(self._to_map.transform(point))

    def _stroke(
        self,
        painter: QPainter,
        shape: QgsGeometry,
        colour: QColor,
        width: float,
        dashed: bool = False,
    ) -> QPainterPath:
        path = QPainterPath()
        for part in shape.asGeometryCollection():
            for ring in part.asPolygon():
                path.addPolygon(QPolygonF([self._on_screen(point) for point in ring]))
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        painter.strokePath(path, QPen(_SHADE, width + 1.5))
        painter.strokePath(path, QPen(colour, width, style))
        return path

    def _badge(self, painter: QPainter, at: QPointF, text: str, colour: QColor, size: int) -> None:
        box = QRectF(at.x() - size, at.y() - size, 2 * size, 2 * size)
        painter.setPen(QColor("black"))
        painter.setBrush(colour)
        painter.drawEllipse(box)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def _paint_heat(self, painter: QPainter, leads: Leads) -> None:
        rows, columns = leads.heat.shape
        pixels = np.stack(np.broadcast_arrays(255, leads.heat // 2, 120, leads.heat // 3), axis=-1)
        data = pixels.astype(np.uint8).tobytes()
        image = QImage(data, columns, rows, 4 * columns, QImage.Format.Format_RGBA8888)
        west, south, east, north = leads.heat_bounds
        ground = [(west, north), (east, north), (east, south), (west, south)]
        quad = QPolygonF([self._on_screen(QgsPointXY(*corner)) for corner in ground])
        placing = QTransform()
        if QTransform.squareToQuad(quad, placing):
            painter.save()
            painter.setTransform(placing, True)
            painter.drawImage(QRectF(0, 0, 1, 1), image)
            painter.restore()
