"""The dock's two groups of settings: layers, and models."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsMapLayerProxyModel, QgsProject
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsFieldComboBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
)
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QLabel

from ...core.api.locate import Method, Models, Segmenter, View
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.models import CHECKPOINT_LINKS
from ...gis.footprints import Footprints
from ...gis.imagery import open_imagery
from ...gis.locate import models
from ...gis.locate.result_layers import IS_MASK
from ...gis.locate.results import Results
from ...gis.locate.workspace import Workspace
from ...gis.settings import Setting

_RESULTS_FILE = "located.gpkg"
_METHODS = {"Automatic": models.AUTO, "TROGeo": Method.TROGEO.value, "Matching": Method.MATCH.value}
_SEGMENTERS = {"SAM 2.1": Segmenter.SAM2, "SAM": Segmenter.SAM, "None: a box": Segmenter.NONE}


class LayerOptions(QgsCollapsibleGroupBoxBasic):
    """The dock places `imagery`, `footprints` and `id_field` itself, where they stay in sight."""

    imagery_changing = pyqtSignal()  # just before `changed`
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__("Results")
        self.imagery, self.footprints = QgsMapLayerComboBox(), QgsMapLayerComboBox()
        self.imagery.setFilters(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.footprints.setFilters(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.footprints.setAllowEmptyLayer(True, "None")
        self.footprints.setCurrentIndex(0)
        self.footprints.setToolTip("A register of buildings, to tie each result to its record")
        self.id_field = QgsFieldComboBox()
        self.id_field.setAllowEmptyFieldName(True)
        self.id_field.setToolTip("The field that names a footprint; if empty, the layer's key")
        for box in (self.imagery, self.footprints, self.id_field):
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
        self.results_file = QgsFileWidget()
        self.results_file.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.results_file.setConfirmOverwrite(False)  # results are added, never replaced
        self.results_file.setFilter("GeoPackage (*.gpkg)")
        form = QFormLayout(self)
        form.addRow("Save results in", self.results_file)
        self.setCollapsed(True)
        self._chosen = self._choice()
        for signal in (
            self.imagery.layerChanged,
            self.footprints.layerChanged,
            self.id_field.fieldChanged,
        ):
            signal.connect(self._announce)

    def _choice(self) -> tuple[str, str, str]:
        layers = self.imagery.currentLayer(), self.footprints.currentLayer()
        imagery, footprints = ("" if layer is None else layer.id() for layer in layers)
        return imagery, footprints, self.id_field.currentField()

    def _announce(self) -> None:
        """QGIS also signals when a layer is only added to a list, as that of the masks is."""
        if self.id_field.layer() is not self.footprints.currentLayer():
            self.id_field.setLayer(self.footprints.currentLayer())
        before, self._chosen = self._chosen, self._choice()
        if before[0] != self._chosen[0]:
            self.imagery_changing.emit()
        if before != self._chosen:
            self.changed.emit()

    def restore(self, workspace: Workspace) -> None:
        project = QgsProject.instance()
        self.hide_masks()
        if (imagery := project.mapLayer(workspace.imagery)) is not None:
            self.imagery.setLayer(imagery)
        self.footprints.setLayer(project.mapLayer(workspace.footprints))
        self.footprints.setCurrentIndex(max(self.footprints.currentIndex(), 0))  # None, not a blank
        self.id_field.setField(workspace.id_field)
        self.results_file.setFilePath(str(workspace.results or ""))
        self.show_default_file()

    def note_in(self, workspace: Workspace) -> None:
        workspace.imagery, workspace.footprints, workspace.id_field = self._choice()
        workspace.results = self.results().path if self.results_file.filePath() else None

    def show_default_file(self) -> None:
        place = "beside the project" if QgsProject.instance().homePath() else "in Documents"
        self.results_file.lineEdit().setPlaceholderText(f"{_RESULTS_FILE} {place}")

    def hide_masks(self) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self.imagery.setExceptedLayerList([one for one in layers if one.customProperty(IS_MASK)])

    def open_imagery(self) -> Imagery:
        return open_imagery(self.imagery.currentLayer(), QgsProject.instance().transformContext())

    def register(self) -> Footprints | None:
        layer, context = self.footprints.currentLayer(), QgsProject.instance().transformContext()
        field = self.id_field.currentField()
        return None if layer is None else Footprints(layer, context, id_field=field)

    def results(self) -> Results:
        project, name = QgsProject.instance(), self.results_file.filePath() or _RESULTS_FILE
        return Results(Path(project.homePath() or documents_folder(), name), project)


def documents_folder() -> Path:
    """Where results go while the project is unsaved."""
    place = QStandardPaths.StandardLocation.DocumentsLocation
    return Path(QStandardPaths.writableLocation(place)).resolve()


class ModelOptions(QgsCollapsibleGroupBoxBasic):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__("Models")
        self._form = QFormLayout(self)
        self.method, self.segmenter = QComboBox(), QComboBox()
        self.method.addItems(_METHODS)
        self.segmenter.addItems(_SEGMENTERS)
        self._form.addRow("Method", self.method)
        self._form.addRow(
            _linked("Matching works at once. TROGeo needs its checkpoint for {drone} or {ground}.")
        )
        self.checkpoints = {
            view: self._add_path(f"TROGeo, {view.value}", setting, "Not set")
            for view, setting in models.CHECKPOINTS.items()
        }
        self._form.addRow("Outlines", self.segmenter)
        self._add_path("SAM .pth", models.SAM_FILE, "Not set")
        for model, setting in models.FOLDERS.items():
            state = "Downloaded" if model.is_present() else f"Download ({model.megabytes} MB)"
            folder = self._add_path(model.name, setting, state)
            folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.method.currentIndexChanged.connect(self.changed)
        self.segmenter.currentIndexChanged.connect(self.changed)
        self.setCollapsed(True)

    def _add_path(self, title: str, setting: Setting, placeholder: str) -> QgsFileWidget:
        widget = QgsFileWidget()
        widget.setFilePath(setting.get())
        widget.lineEdit().setPlaceholderText(placeholder)

        def store(path: str) -> None:
            if path != setting.get() and (not path or Path(path).exists()):  # not while half typed
                setting.set(path)
                self.changed.emit()

        widget.fileChanged.connect(store)
        self._form.addRow(title, widget)
        return widget

    def models_for(self, view: View) -> Models:
        return models.choose_models(
            view,
            _METHODS[self.method.currentText()],
            segmenter=_SEGMENTERS[self.segmenter.currentText()],
        )


def _linked(text: str) -> QLabel:
    """`{drone}` and `{ground}` become links to the checkpoints."""
    links = {
        view.value: f'<a href="{url}">{view.value} photos</a>'
        for view, url in CHECKPOINT_LINKS.items()
    }
    label = QLabel(text.format(**links))
    label.setOpenExternalLinks(True)
    label.setWordWrap(True)
    return label
