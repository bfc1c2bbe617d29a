"""Dismissing proposals as steps on the layer's own undo stack, among its edits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from qgis.core import QgsVectorLayer, QgsVectorLayerUndoCommand
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..background import telling_errors
from .sources import proposal_file_of


class Dismissals(QObject):
    """It lasts as long as its layer, as the undo stack does. Each change is on disk at once."""

    changed = pyqtSignal(list, bool)  # the names of some proposals, and whether they are dismissed
    failed = pyqtSignal(object)  # a RoofPinError, from undo or redo

    @classmethod
    def of(cls, layer: QgsVectorLayer) -> Dismissals:
        return layer.findChild(cls) or cls(layer)

    def push(self, names: Sequence[str], dismissed: bool, stamp: Mapping[str, object]) -> None:
        """Within an undo step, and as the last of it: it raises if the file cannot be written."""
        self.record(names, dismissed, stamp)
        self.parent().undoStack().push(_Dismissal(self, names, dismissed, stamp))

    def record(self, names: Sequence[str], dismissed: bool, stamp: Mapping[str, object]) -> None:
        file = proposal_file_of(self.parent())
        if dismissed:
            file.dismiss(names, stamp)
        else:
            file.restore(names)
        self.changed.emit(list(names), dismissed)


class _Dismissal(QgsVectorLayerUndoCommand):
    def __init__(
        self, owner: Dismissals, names: Sequence[str], dismissed: bool, stamp: Mapping[str, object]
    ) -> None:
        super().__init__(owner.parent().editBuffer())
        self._owner, self._names, self._stamp = owner, names, stamp
        self._dismisses = self._recorded = dismissed

    def redo(self) -> None:
        self._set(self._dismisses)

    def undo(self) -> None:
        self._set(not self._dismisses)

    def _set(self, dismissed: bool) -> None:
        if dismissed != self._recorded:
            with telling_errors(self._owner.failed.emit):
                self._owner.record(self._names, dismissed, self._stamp)
                self._recorded = dismissed
