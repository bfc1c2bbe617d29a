"""The map tool and the keys for proposals."""

from __future__ import annotations

from typing import Callable

from qgis.gui import QgsMapCanvas, QgsMapMouseEvent
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtWidgets import QApplication, QWidget

from ..commands import Command
from ..framing import BuildingFraming
from ..keyed_tool import KeyedTool
from .queue import ProposalQueue


def proposal_commands(
    queue: ProposalQueue,
    open_sheet: Callable[[], None],
    leave: Callable[[], None],
    trace: Callable[[], None],
) -> list[Command]:
    """In the order of their buttons."""
    correct = "Add it, and move or reshape it under Queue; A there comes back"
    return [
        Command(
            "Add", "A", queue.add, "It is a building that the result lacks; go on", decides=True
        ),
        Command("Dismiss", "X", queue.dismiss, "Never propose it again; go on", decides=True),
        Command("Correct", "C", queue.add_to_correct, correct, decides=True),
        Command("Previous", "P", queue.previous, "Go back a proposal", of_building=False),
        Command("Next", "N", queue.next, "Leave it for later", of_building=False),
        Command("Hide", "F", queue.flick, "Hide the outlines, to see the roof"),
        Command("Sheet…", "V", open_sheet, "Check forty proposals at a glance", of_building=False),
        Command("Trace", "B", trace, "Click a roof that was not proposed", of_building=False),
        Command("Queue", "M", leave, "Go back to the buildings", of_building=False),
    ]


class ProposalTool(KeyedTool):
    """Click a proposal to bring it up, or drag the ground."""

    def __init__(
        self,
        canvas: QgsMapCanvas,
        queue: ProposalQueue,
        commands: list[Command],
        framing: BuildingFraming,
        dock: QWidget,
    ) -> None:
        super().__init__(canvas, commands, framing, dock)
        self._queue = queue
        self._pressed_at: QPoint | None = None
        self._panning = False
        self.setCursor(Qt.CursorShape.ArrowCursor)

    def activate(self) -> None:
        super().activate()
        self._queue.set_active(True)

    def deactivate(self) -> None:
        self._queue.set_active(False)
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = event.pixelPoint()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is not None:
            travel = (event.pixelPoint() - self._pressed_at).manhattanLength()
            self._panning |= travel >= QApplication.startDragDistance()
            if self._panning:
                self.canvas().panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._panning:
            self.canvas().panActionEnd(event.pixelPoint())
        elif self._pressed_at is not None:
            layer = self._queue.proposals.review.layer
            self._queue.pick_at(self.toLayerCoordinates(layer, event.pixelPoint()))
        self._pressed_at, self._panning = None, False
