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
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLabel, QPushButton

from ...core.api.locate import Method, Models, Segmenter, View
from ...core.pipeline.locate.models import CHECKPOINT_LINKS
from ...gis.footprints import Footprints
from ...gis.locate import models
from ...gis.locate.results import IS_MASK, Results
from ...gis.settings import Setting

_INTRODUCED = Setting("locate/introduced")
_RESULTS_ENTRY = ("roofpin", "locate/results")
_METHODS = {"Automatic": models.AUTO, "TROGeo": Method.TROGEO.value, "Matching": Method.MATCH.value}
_SEGMENTERS = {"SAM 2.1": Segmenter.SAM2, "SAM": Segmenter.SAM, "None: a box": Segmenter.NONE}


class LayerOptions(QgsCollapsibleGroupBoxBasic):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__("Footprints and results")
        self.imagery = QgsMapLayerComboBox()  # the dock places it, since it must stay in sight
        self.imagery.setFilters(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.footprints = QgsMapLayerComboBox()
        self.footprints.setFilters(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.footprints.setAllowEmptyLayer(True, "None")
        self.footprints.setLayer(None)
        self.id_field = QgsFieldComboBox()
        self.id_field.setAllowEmptyFieldName(True)
        self.results_file = QgsFileWidget()
        self.results_file.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.results_file.setConfirmOverwrite(False)  # results are added, never replaced
        self.results_file.setFilter("GeoPackage (*.gpkg)")
        form = QFormLayout(self)
        form.addRow("Footprints", self.footprints)
        form.addRow("Their id", self.id_field)
        form.addRow("Results", self.results_file)
        self.setCollapsed(True)
        self.read_project()
        self.footprints.layerChanged.connect(self.id_field.setLayer)
        for signal in (
            self.imagery.layerChanged,
            self.footprints.layerChanged,
            self.id_field.fieldChanged,
        ):
            signal.connect(self.changed)

    def read_project(self) -> None:
        project = QgsProject.instance()
        self.results_file.setFilePath(project.readPath(project.readEntry(*_RESULTS_ENTRY)[0]))
        self.results_file.lineEdit().setPlaceholderText("located.gpkg beside the project")
        self.hide_masks()

    def remember(self, results: Results) -> None:
        project = QgsProject.instance()
        project.writeEntry(*_RESULTS_ENTRY, project.writePath(results.path.as_posix()))
        self.results_file.setFilePath(str(results.path))
        self.hide_masks()

    def hide_masks(self) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self.imagery.setExceptedLayerList([one for one in layers if one.customProperty(IS_MASK)])

    def register(self) -> Footprints | None:
        layer, context = self.footprints.currentLayer(), QgsProject.instance().transformContext()
        field = self.id_field.currentField()
        return None if layer is None else Footprints(layer, context, id_field=field)

    def results(self) -> Results:
        project = QgsProject.instance()
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        name = self.results_file.filePath() or "located.gpkg"
        return Results(Path(project.homePath() or documents, name), project)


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
            _linked("Download the authors' TROGeo checkpoint for {drone} or {ground}.")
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


class Introduction(QgsCollapsibleGroupBoxBasic):
    """Offers the checkpoint step, until the analyst has taken or declined it."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__("Before you start")
        self._options = options
        text = (
            "Matching works at once. For TROGeo, download the authors' checkpoint for {drone} or "
            "{ground}."
        )
        if missing := models.missing_downloads():
            names = " and ".join(f"{model.name} ({model.megabytes} MB)" for model in missing)
            text += f" The first photo downloads {names}."
        self.choose, self.decline = QPushButton("Choose checkpoint…"), QPushButton("Use matching")
        self.choose.clicked.connect(self._choose)
        self.decline.clicked.connect(self._finish)
        form = QFormLayout(self)
        form.addRow(_linked(text))
        form.addRow(self.choose, self.decline)
        self.setHidden(bool(_INTRODUCED.get()))

    def _choose(self) -> None:
        for view, widget in self._options.checkpoints.items():
            title = f"TROGeo checkpoint for {view.value} photos (Cancel if you have none)"
            if path := QFileDialog.getOpenFileName(self, title)[0]:
                widget.setFilePath(path)
                self._finish()

    def _finish(self) -> None:
        _INTRODUCED.set("yes")
        self.hide()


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
