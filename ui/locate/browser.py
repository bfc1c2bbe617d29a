"""Opening photos and stepping through a folder of them."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QWidget

from ...core.api.locate import PHOTO_SUFFIXES
from ...gis.locate.album import Album, camera_layer, mark_done
from ..widgets import row, tool_button

_CAMERAS = "roofpin/cameras"  # a custom property of the layer of camera points


class Browser(QWidget):
    asked = pyqtSignal(list)  # for these files or folders to be opened
    moved = pyqtSignal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.album = Album("", [], [])
        self.names = QComboBox()
        self.names.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        photo = tool_button("Photo…", "Open one photo or several")
        folder = tool_button("Folder…", "Open a folder of photos, with its subfolders")
        self.back = tool_button("<", "Previous photo (P)")
        self.forward = tool_button(">", "Next photo (N)")
        self.setLayout(
            row(photo, folder, self.back, self.names, self.forward, stretched=self.names)
        )
        photo.clicked.connect(self._ask_for_photos)
        folder.clicked.connect(self._ask_for_folder)
        self.back.clicked.connect(lambda: self.step(-1))
        self.forward.clicked.connect(lambda: self.step(1))
        self.names.currentIndexChanged.connect(self._announce)
        self._announce()

    @property
    def cameras(self) -> QgsVectorLayer | None:
        layers = QgsProject.instance().mapLayers().values()
        return next((layer for layer in layers if layer.customProperty(_CAMERAS)), None)

    @property
    def upcoming(self) -> Path | None:
        return next(iter(self.album.photos[self.names.currentIndex() + 1 :]), None)

    @property
    def current(self) -> Path | None:
        return self.album.photos[self.names.currentIndex()] if self.album.photos else None

    def show_album(self, album: Album, done: set[Path], start: Path | None = None) -> None:
        """Opens `start`, or else the first photo that is not done."""
        self.remove_cameras()
        self.album = album
        if len(album.photos) > 1 and any(camera.position for camera in album.cameras):
            layer = camera_layer(album)
            layer.setCustomProperty(_CAMERAS, True)
            layer.selectionChanged.connect(self._go_to_selected)
            QgsProject.instance().addMapLayer(layer, False)
            QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
        self.names.blockSignals(True)
        self.names.clear()
        self.names.addItems([""] * len(album.photos))
        to_do = next((i for i, photo in enumerate(album.photos) if photo not in done), 0)
        self.names.setCurrentIndex(album.photos.index(start) if start in album.photos else to_do)
        self.names.blockSignals(False)
        self.show_done(done)
        self._announce()

    def show_done(self, done: set[Path]) -> None:
        for index, photo in enumerate(self.album.photos):
            tick = "✓ " if photo in done else ""
            self.names.setItemText(index, f"{tick}{index + 1}/{self.names.count()} {photo.name}")
        if self.album.photos and (layer := self.cameras) is not None:
            mark_done(layer, self.album, done)

    def go_to(self, photo: Path) -> None:
        self.names.setCurrentIndex(self.album.photos.index(photo))

    def step(self, by: int) -> None:
        if 0 <= self.names.currentIndex() + by < self.names.count():
            self.names.setCurrentIndex(self.names.currentIndex() + by)

    def remove_cameras(self) -> None:
        if (layer := self.cameras) is not None:
            QgsProject.instance().removeMapLayer(layer.id())

    def _announce(self) -> None:
        index = self.names.currentIndex()
        self.back.setEnabled(index > 0)
        self.forward.setEnabled(index < self.names.count() - 1)
        if index >= 0:
            self.moved.emit(self.album.photos[index])

    def _go_to_selected(self) -> None:
        if (layer := self.cameras) is not None and (points := layer.selectedFeatures()):
            self.names.setCurrentIndex(points[0]["number"] - 1)

    def _ask_for_photos(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in PHOTO_SUFFIXES)
        names, _ = QFileDialog.getOpenFileNames(self, "Open photos", "", f"Photos ({patterns})")
        if names:
            self.asked.emit([Path(name) for name in names])

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder of photos"):
            self.asked.emit([Path(name)])
