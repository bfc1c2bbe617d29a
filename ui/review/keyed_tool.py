"""What the review's map tools have in common: their keys."""

from __future__ import annotations

from collections.abc import Collection

from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QWidget

from .commands import LONG_STEP, Command
from .framing import BuildingFraming

_LEFT_TO_QGIS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


class KeyedTool(QgsMapTool):
    """While it is on, it takes its keys on the map and in the dock."""

    other_keys: Collection[Qt.Key] = ()  # that `press` knows, beside the commands' letters

    def __init__(
        self, canvas: QgsMapCanvas, commands: list[Command], framing: BuildingFraming, dock: QWidget
    ) -> None:
        super().__init__(canvas)
        self._commands = {ord(command.letter): command for command in commands}
        self._framing, self._listened = framing, (canvas, dock)

    def activate(self) -> None:
        super().activate()
        for widget in self._listened:
            widget.installEventFilter(self)
        self.canvas().setFocus()

    def deactivate(self) -> None:
        for widget in self._listened:
            widget.removeEventFilter(self)
        super().deactivate()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Takes the keys ahead of QGIS's shortcuts and of the canvas's own panning."""
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        known = event.key() in (*self._commands, *self.other_keys)
        if not known or event.modifiers() & _LEFT_TO_QGIS:
            return False
        if event.type() == QEvent.Type.KeyPress:
            self.press(event)
        event.accept()
        return True

    def press(self, event: QKeyEvent) -> None:
        command = self._commands[event.key()]
        if command.steps:
            command.run(steps_of(event))
        elif command.decides and (event.isAutoRepeat() or not self._framing.has_been_seen):
            # A remote desktop sends a held key as fresh presses. Each then delays the next.
            self._framing.look_again()
        elif not event.isAutoRepeat():
            command.run()


def steps_of(event: QKeyEvent) -> int:
    return LONG_STEP if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
