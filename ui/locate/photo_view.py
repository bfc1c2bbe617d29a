"""The photo: drag to pan, scroll to zoom, click to locate, drop to open."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QLineF, QPoint, QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QTransform
from qgis.PyQt.QtWidgets import QApplication, QGraphicsScene, QGraphicsView

from ...core.api.locate import PhotoInfo, Point
from .photo_drawing import PhotoDrawing

_ZOOM_PER_NOTCH = 1.25
_MOST_ZOOM = 16  # screen pixels to one of the photo's
_DOT = 6  # the radius of a click's mark, in screen pixels


class PhotoView(QGraphicsView):
    """The scene's units are pixels of the upright photo, whatever the preview's size."""

    clicked = pyqtSignal(tuple, bool)  # the click, and whether Shift was held
    dropped = pyqtSignal(list)

    def __init__(self) -> None:
        super().__init__()
        self.setScene(QGraphicsScene(self))
        self.setMinimumHeight(200)
        self.setAcceptDrops(True)
        self.setBackgroundBrush(QColor(40, 42, 46))
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        self._picture = self.scene().addPixmap(QPixmap())
        self._picture.setTransformationMode(Qt.TransformationMode.SmoothTransformation)
        self._mark: Point | None = None
        self.accepted: list[Point] = []
        self.unfinished: list[Point] = []
        self.drawing = PhotoDrawing()
        self.hint = ""  # shown in place of a photo
        self._pressed_at = self._dragged_to = QPoint()
        self._dragging = False
        self._fitted = True

    def show_photo(self, photo: PhotoInfo | None) -> None:
        self.mark(None)
        if photo is None or photo.preview is None:
            self._picture.setPixmap(QPixmap())
            return
        rows, columns, _ = photo.preview.shape
        pixels = photo.preview.tobytes()
        image = QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
        self._picture.setPixmap(QPixmap.fromImage(image))
        width, height = photo.size
        self._picture.setTransform(QTransform.fromScale(width / columns, height / rows))
        self.setSceneRect(0, 0, width, height)
        self._fit()

    def mark(self, click: Point | None, unfinished: Sequence[Point] = ()) -> None:
        self._mark, self.unfinished = click, list(unfinished)
        self.viewport().update()

    def show_accepted(self, clicks: list[Point]) -> None:
        self.accepted = clicks
        self.viewport().update()

    def draw(self, drawing: PhotoDrawing) -> None:
        self.drawing = drawing
        self.viewport().update()

    def _on_screen(self, click: Point) -> QPointF:
        return self.viewportTransform().map(QPointF(*click) + QPointF(0.5, 0.5))

    def _fit(self) -> None:
        self._fitted = True
        self.fitInView(self.sceneRect(), Qt.AspectRatioMode.KeepAspectRatio)
        self._whole_scale = self.transform().m11()

    def drawForeground(self, painter: QPainter, area: QRectF) -> None:
        painter.resetTransform()
        if self._picture.pixmap().isNull():
            painter.setPen(QColor("white"))
            painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, self.hint)
            return
        self.drawing.paint(painter, self._on_screen)
        for click in self.accepted:
            self._draw_dot(painter, click, "#00e5a0")
        for click in self.unfinished:
            self._draw_dot(painter, click, "#ffb000")
        if self._mark:
            self._draw_dot(painter, self._mark, "#ff2d55")

    def _draw_dot(self, painter: QPainter, click: Point, colour: str) -> None:
        painter.setPen(QPen(QColor("white"), 2))
        painter.setBrush(QColor(colour))
        painter.drawEllipse(self._on_screen(click), _DOT - 1, _DOT - 1)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        if self._fitted:
            self._fit()

    def wheelEvent(self, event: Any) -> None:
        factor = _ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120)
        scale = self.transform().m11() * factor
        if scale <= self._whole_scale:
            self._fit()
        elif scale <= _MOST_ZOOM or factor < 1:
            self._fitted = False
            self.scale(factor, factor)
        event.accept()

    def mousePressEvent(self, event: Any) -> None:
        self._pressed_at = self._dragged_to = event.pos()
        self._dragging = False

    def mouseMoveEvent(self, event: Any) -> None:
        super().mouseMoveEvent(event)  # keeps the zoom's anchor under the mouse
        moved = (event.pos() - self._pressed_at).manhattanLength()
        if event.buttons() and (self._dragging or moved > QApplication.startDragDistance()):
            step = event.pos() - self._dragged_to
            self._dragging, self._dragged_to = True, event.pos()
            self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() - step.x())
            self.verticalScrollBar().setValue(self.verticalScrollBar().value() - step.y())

    def mouseReleaseEvent(self, event: Any) -> None:
        place = self.mapToScene(event.pos())
        on_photo = self._picture.sceneBoundingRect().contains(place)
        if event.button() == Qt.MouseButton.LeftButton and on_photo and not self._dragging:
            click = self._dot_at(event.pos()) or (place.x() - 0.5, place.y() - 0.5)
            self.clicked.emit(click, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def _dot_at(self, position: QPoint) -> Point | None:
        """A click on the dot of an accepted or unfinished one is that same click."""
        dots = (*self.accepted, *self.unfinished)
        gaps = {c: QLineF(self._on_screen(c), QPointF(position)).length() for c in dots}
        return min((c for c in gaps if gaps[c] <= _DOT), key=gaps.__getitem__, default=None)

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    dragMoveEvent = dragEnterEvent

    def dropEvent(self, event: Any) -> None:
        event.accept()
        urls = event.mimeData().urls()
        self.dropped.emit([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])
