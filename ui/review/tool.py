"""The review's map tool: its mouse gestures, and its keys."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt.QtCore import QEvent, QObject, QPoint, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QApplication, QWidget

from .commands import COMMANDS, LONG_NUDGE_METRES, NUDGE_METRES, NUDGES
from .reviewer import Reviewer

_GRAB_PIXELS = 4
_SHIFT = Qt.KeyboardModifier.ShiftModifier
_LEFT_TO_QGIS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)
_COMMAND_OF_KEY = {command.key: command for command in COMMANDS}


class ReviewTool(QgsMapTool):
    """Click a building to align it, drag it to place it, or drag the ground to pan."""

    def __init__(self, canvas: QgsMapCanvas, reviewer: Reviewer, dock: QWidget) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self._reviewer, self._listened = reviewer, (canvas, dock)
        self._pressed_at: QPoint | None = None
        self._holding = self._dragging = False

    def activate(self) -> None:
        super().activate()
        for widget in self._listened:
            widget.installEventFilter(self)
        self.canvas().setFocus()
        self._reviewer.set_active(True)

    def deactivate(self) -> None:
        for widget in self._listened:
            widget.removeEventFilter(self)
        self._let_go()
        self._reviewer.set_active(False)
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self._reviewer.is_busy:
            return
        row = self._building_at(event.pixelPoint())
        self._pressed_at, self._holding = event.pixelPoint(), row is not None
        if row is not None:
            self._reviewer.pick(row)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is None:
            return
        travel = (event.pixelPoint() - self._pressed_at).manhattanLength()
        self._dragging |= travel >= QApplication.startDragDistance()
        if self._dragging and self._holding:
            self._reviewer.drag(self._metres(self._pressed_at, event.pixelPoint()))
        elif self._dragging:
            self.canvas().panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if self._dragging and self._holding:
            self._reviewer.drag(self._metres(self._pressed_at, event.pixelPoint()))
            self._reviewer.drop(snap=not event.modifiers() & _SHIFT)
        elif self._dragging:
            self.canvas().panActionEnd(event.pixelPoint())
        elif self._holding:
            self._reviewer.align_if_undecided()
        self._pressed_at, self._dragging = None, False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Takes the review's keys ahead of QGIS's shortcuts and of the canvas's own panning."""
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        known = event.key() in (*_COMMAND_OF_KEY, *NUDGES, Qt.Key.Key_Escape)
        if not known or event.modifiers() & _LEFT_TO_QGIS:
            return False
        if event.type() == QEvent.Type.KeyPress:
            self._press(event)
        event.accept()
        return True

    def _press(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._let_go()
        elif self._pressed_at is None and event.key() in NUDGES:
            length = LONG_NUDGE_METRES if event.modifiers() & _SHIFT else NUDGE_METRES
            self._nudge(QPoint(*NUDGES[event.key()]), length)
        elif self._pressed_at is None and not event.isAutoRepeat():
            # A key that is held too long must not accept a whole street.
            _COMMAND_OF_KEY[event.key()].run(self._reviewer)

    def _nudge(self, direction: QPoint, length: float) -> None:
        if self._reviewer.status is not None:
            middle = self.canvas().rect().center()
            way = self._metres(middle, middle + direction)
            self._reviewer.nudge(way * length / np.hypot(*way))

    def _let_go(self) -> None:
        if self._holding and self._pressed_at is not None:
            self._reviewer.drag(None)
            self._pressed_at, self._dragging = None, False

    def _metres(self, start: QPoint, end: QPoint) -> np.ndarray:
        """East and north between two pixels, at the building in hand."""
        layer = self._reviewer.review.layer
        a, b = (self.toLayerCoordinates(layer, pixel) for pixel in (start, end))
        to_ground = self._reviewer.ledger.to_ground[self._reviewer.queue.current]
        return to_ground @ [b.x() - a.x(), b.y() - a.y()]

    def _building_at(self, pixel: QPoint) -> int | None:
        """Where several overlap, the one in hand, or else the smallest."""
        reviewer, layer = self._reviewer, self._reviewer.review.layer
        point = self.toLayerCoordinates(layer, pixel)
        reach = point.distance(self.toLayerCoordinates(layer, pixel + QPoint(_GRAB_PIXELS, 0)))
        request = QgsFeatureRequest(QgsRectangle(point, point).buffered(reach)).setNoAttributes()
        hits = []
        for feature in layer.getFeatures(request):
            shape = feature.geometry()
            distance = shape.distance(QgsGeometry.fromPointXY(point))
            for row in reviewer.ledger.rows_of([feature.id()]).tolist():
                if distance <= reach:
                    hits.append((distance, row != reviewer.queue.current, shape.area(), row))
        return min(hits)[-1] if hits else None
