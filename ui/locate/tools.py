"""Locate's map tools."""

from __future__ import annotations

from qgis.core import Qgis, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsMapToolPan, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QApplication, QToolButton


def attach(button: QToolButton, tool: QgsMapTool) -> None:
    """Make a checkable button switch a map tool on and off, and follow it."""
    tool.setButton(button)
    canvas = tool.canvas()
    button.clicked.connect(lambda on: canvas.setMapTool(tool) if on else canvas.unsetMapTool(tool))


class ClickTool(QgsMapToolPan):
    """Tells of each click, and whether it was the left button's; a drag still pans."""

    clicked = pyqtSignal(QgsPointXY, bool)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._pressed_at = QPoint()

    def flags(self) -> QgsMapTool.Flags:
        return QgsMapTool.Flags()  # no context menu, since a right click cuts

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self._pressed_at = event.pos()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        moved = (event.pos() - self._pressed_at).manhattanLength()
        if self.isDragging() or moved > QApplication.startDragDistance():
            super().canvasMoveEvent(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self.isDragging():
            super().canvasReleaseEvent(event)
            self.setCursor(Qt.CursorShape.CrossCursor)
        else:
            self.clicked.emit(event.mapPoint(), event.button() == Qt.MouseButton.LeftButton)

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        """Not a zoom, as it is when panning."""


class PoseTool(QgsMapTool):
    """Two clicks: where the camera stood, then something in the middle of the photo."""

    stationed = pyqtSignal()
    posed = pyqtSignal(QgsPointXY, QgsPointXY)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._station: QgsPointXY | None = None
        self.line = QgsRubberBand(canvas)
        self.mark = QgsRubberBand(canvas, Qgis.GeometryType.Point)
        self.mark.setIconSize(12)
        for band in (self.line, self.mark):
            band.setColor(QColor("#4cc3ff"))
            band.setWidth(3)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._station is not None:
            self.line.movePoint(event.mapPoint())

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._station is None:
            self._station = event.mapPoint()
            self.line.addPoint(self._station)
            self.mark.addPoint(self._station)
            self.stationed.emit()
        elif event.mapPoint() != self._station:
            self.posed.emit(self._station, event.mapPoint())

    def deactivate(self) -> None:
        self._station = None
        self.line.reset()
        self.mark.reset(Qgis.GeometryType.Point)
        super().deactivate()
