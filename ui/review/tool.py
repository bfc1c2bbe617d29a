"""The review's map tool: its mouse gestures, and its keys."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent
from qgis.PyQt.QtCore import QLineF, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QApplication, QWidget

from ...core.api.statuses import REMOVED
from .commands import NUDGE_METRES, NUDGES, Command
from .keyed_tool import KeyedTool, steps_of
from .overlay import Handle
from .reviewer import Reviewer
from .shaper import Shaper

_GRAB_PIXELS, _HANDLE_PIXELS = 4, 9
_SMALLEST_SCALE = 0.2
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class ReviewTool(KeyedTool):
    """Click a building to align it, drag it or its handles to correct it, or drag the ground."""

    other_keys = (*NUDGES, Qt.Key.Key_Escape)

    def __init__(
        self,
        canvas: QgsMapCanvas,
        reviewer: Reviewer,
        shaper: Shaper,
        commands: list[Command],
        dock: QWidget,
    ) -> None:
        super().__init__(canvas, commands, reviewer.framing, dock)
        self._reviewer, self._shaper = reviewer, shaper
        self._pressed_at: QPoint | None = None
        self._handle: Handle | None = None
        self._pivot = QPointF()
        self._holding = self._dragging = False
        reviewer.updated.connect(self._show_cursor)

    def activate(self) -> None:
        super().activate()
        self._reviewer.set_active(True)

    def deactivate(self) -> None:
        self._let_go()
        self._reviewer.set_active(False)
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self._reviewer.is_busy:
            return
        self._pressed_at, self._handle = event.pixelPoint(), self._handle_at(event.pixelPoint())
        self._pivot = self._reviewer.overlay.pivot
        row = None if self._handle else self._building_at(event.pixelPoint())
        self._holding = row is not None
        if row is not None:
            self._reviewer.pick(row)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is None:
            self._show_cursor(self._handle_at(event.pixelPoint()))
            return
        travel = (event.pixelPoint() - self._pressed_at).manhattanLength()
        self._dragging |= bool(self._handle) or travel >= QApplication.startDragDistance()
        if self._handle:
            self._shaper.preview(*self._turn(self._pressed_at, event.pixelPoint()))
        elif self._dragging and self._holding:
            self._reviewer.drag(self._metres(self._pressed_at, event.pixelPoint()))
        elif self._dragging:
            self.canvas().panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is None or event.button() != Qt.MouseButton.LeftButton:
            return
        start, end, self._pressed_at = self._pressed_at, event.pixelPoint(), None
        if self._handle:
            self._shaper.preview()
            self._shaper.turn(*self._turn(start, end))
        elif self._dragging and self._holding:
            self._reviewer.drag(self._metres(start, end))
            self._reviewer.drop(snap=not event.modifiers() & _SHIFT)
        elif self._dragging:
            self.canvas().panActionEnd(end)
        elif self._holding:
            self._reviewer.align_if_undecided()
        elif self._shaper.adding:
            self._shaper.add(self.toLayerCoordinates(self._reviewer.review.layer, end))
        self._dragging = False

    def press(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._let_go()
        elif self._pressed_at is not None:
            return
        elif event.key() in NUDGES:
            self._nudge(QPoint(*NUDGES[event.key()]), steps_of(event) * NUDGE_METRES)
        else:
            super().press(event)

    def _nudge(self, direction: QPoint, length: float) -> None:
        if self._reviewer.status is not None:
            middle = self.canvas().rect().center()
            way = self._metres(middle, middle + direction)
            self._reviewer.nudge(way * length / np.hypot(*way))

    def _let_go(self) -> None:
        if self._pressed_at is not None and (self._holding or self._handle):
            self._reviewer.drag(None)
            self._pressed_at, self._dragging = None, False
        self._shaper.cancel()

    def _show_cursor(self, handle: Handle | None = None) -> None:
        shapes = Qt.CursorShape
        usual = shapes.CrossCursor if self._shaper.adding else shapes.ArrowCursor
        by_handle = {Handle.ROTATE: shapes.OpenHandCursor, Handle.RESIZE: shapes.SizeFDiagCursor}
        if self._pressed_at is None:
            self.setCursor(by_handle[handle] if handle else usual)

    def _handle_at(self, pixel: QPoint) -> Handle | None:
        for handle, place in self._reviewer.overlay.handles.items():
            if QLineF(place, QPointF(pixel)).length() <= _HANDLE_PIXELS:
                return handle
        return None

    def _turn(self, start: QPoint, end: QPoint) -> tuple[float, float]:
        """The degrees and the scale that dragging the handle asks for."""
        first, last = (QLineF(self._pivot, QPointF(pixel)) for pixel in (start, end))
        if self._handle is Handle.ROTATE:
            return math.remainder(first.angleTo(last), 360), 1.0
        return 0.0, max(last.length() / first.length(), _SMALLEST_SCALE)

    def _metres(self, start: QPoint, end: QPoint) -> NDArray[np.float64]:
        """East and north between two pixels, at the current building."""
        layer = self._reviewer.review.layer
        a, b = (self.toLayerCoordinates(layer, pixel) for pixel in (start, end))
        to_ground = self._reviewer.ledger.to_ground[self._reviewer.queue.current]
        return to_ground @ [b.x() - a.x(), b.y() - a.y()]

    def _building_at(self, pixel: QPoint) -> int | None:
        """Where several overlap, the current one, or else the smallest.

        A new roof may stand where a building is gone, so that one is not in the way of adding it.
        """
        reviewer, layer = self._reviewer, self._reviewer.review.layer
        point = self.toLayerCoordinates(layer, pixel)
        reach = point.distance(self.toLayerCoordinates(layer, pixel + QPoint(_GRAB_PIXELS, 0)))
        request = QgsFeatureRequest(QgsRectangle(point, point).buffered(reach)).setNoAttributes()
        hits = []
        for feature in layer.getFeatures(request):
            shape = feature.geometry()
            distance = shape.distance(QgsGeometry.fromPointXY(point))
            for row in reviewer.ledger.rows_of([feature.id()]).tolist():
                removed = reviewer.ledger.states[np.array([row])].has(*REMOVED)[0]
                if distance <= reach and not (removed and self._shaper.adding):
                    hits.append((distance, row != reviewer.queue.current, shape.area(), row))
        return min(hits)[-1] if hits else None
