"""Which building each step on a layer's undo stack was about."""

from __future__ import annotations

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal


class UndoTrail(QObject):
    # The stack has moved or was emptied; with the row of the one step undone or redone, if known.
    moved = pyqtSignal(object)

    def __init__(self, layer: QgsVectorLayer) -> None:
        super().__init__()
        self._layer, self._stack = layer, layer.undoStack()
        self._index = self._stack.index()
        self._rows: dict[int, int | None] = {}
        self._stack.indexChanged.connect(self._follow)
        layer.editCommandStarted.connect(self._forget_undone_steps)

    def close(self) -> None:
        self._stack.indexChanged.disconnect(self._follow)
        self._layer.editCommandStarted.disconnect(self._forget_undone_steps)

    def mark(self, row: int | None) -> None:
        """The step that was just made was about this row."""
        self._rows[self._index] = row

    def _forget_undone_steps(self, _: str) -> None:
        self._rows = {index: row for index, row in self._rows.items() if index <= self._index}

    def _follow(self, index: int) -> None:
        before, self._index = self._index, index
        if not self._stack.count():
            self._rows.clear()
        self.moved.emit(self._rows.get(max(index, before)) if abs(index - before) == 1 else None)
