"""A keeper for every result in the project."""

from __future__ import annotations

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.api.fields import is_result
from ..align.style import SHOWS_COUNTS, renew_style
from .keeper import Keeper
from .readers import legend_counts

_PAUSE_MS = 700  # after the last edit


class Keepers(QObject):
    told = pyqtSignal(str)
    failed = pyqtSignal(object)  # a RoofPinError

    def __init__(self, project: QgsProject) -> None:
        super().__init__()
        self._project = project
        # Python would collect a keeper along with the wrapper of a layer that QGIS owns.
        self._kept: dict[str, Keeper] = {}
        # Not at once: a project that is being opened would count as edited.
        self._look_soon = QTimer(self, singleShot=True, interval=0, timeout=self.look)
        self._count_soon = QTimer(self, singleShot=True, interval=_PAUSE_MS, timeout=self._count)
        project.layersAdded.connect(self._note_layers)
        project.isDirtyChanged.connect(self._note_layers)  # as when a layer's path is mended
        project.layerRemoved.connect(self._forget)
        self._look_soon.start()

    def close(self) -> None:
        self._look_soon.stop()
        self._count_soon.stop()
        self._project.layersAdded.disconnect(self._note_layers)
        self._project.isDirtyChanged.disconnect(self._note_layers)
        self._project.layerRemoved.disconnect(self._forget)
        for layer in self._project.mapLayers().values():
            if keeper := layer.findChild(Keeper):
                keeper.close()

    def look(self) -> None:
        for name, layer in self._project.mapLayers().items():
            fresh = isinstance(layer, QgsVectorLayer) and name not in self._kept
            if fresh and is_result(layer.fields().names()):
                renew_style(layer)
                keeper = self._kept[name] = Keeper.of(layer)
                keeper.told.connect(self.told)
                keeper.failed.connect(self.failed)
                layer.undoStack().indexChanged.connect(self._note_edit)
                keeper.grown.connect(self._note_edit)
                keeper.recover()

    def _note_edit(self) -> None:
        self._count_soon.start()

    def _count(self) -> None:
        """The legend's counts would otherwise wait for Save."""
        if legend_counts():  # which may have begun before the last edit
            self._count_soon.start()
            return
        for node in map(self._project.layerTreeRoot().findLayer, self._kept):
            if node is not None and node.customProperty(SHOWS_COUNTS):
                if (buffer := node.layer().editBuffer()) is not None:
                    buffer.layerModified.emit()  # or such a count would pass for the present one
                node.layer().countSymbolFeatures()

    def _forget(self, name: str) -> None:
        self._kept.pop(name, None)

    def _note_layers(self, _: object) -> None:
        self._look_soon.start()
