"""The choices for a run."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.gui import QgsCollapsibleGroupBox, QgsDoubleSpinBox, QgsFileWidget
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from ...core.api.align import LARGEST_MAX_SHIFT
from ...core.api.fields import is_result
from ...core.pipeline.align.options import Options
from ..widgets import layer_picker, save_picker


def _choices(**labels: str) -> QComboBox:
    box = QComboBox()
    for value, label in labels.items():
        box.addItem(label, value)
    return box


def _metres(lowest: float, default: float) -> QgsDoubleSpinBox:
    box = QgsDoubleSpinBox()
    box.setRange(lowest, LARGEST_MAX_SHIFT)
    box.setDecimals(1)
    box.setSuffix(" m")
    box.setValue(default)
    box.setClearValue(default)
    return box


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.footprints = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.imagery = layer_picker(Qgis.LayerFilter.RasterLayer)
        self.scope = _choices(all="All", selected="Selected", visible="Visible on the map")
        self.max_shift = _metres(0, 0)
        self.max_shift.setSpecialValueText("Find it")
        self.max_shift.setToolTip("No building moves further than this, if you set it")
        self.min_shift = _metres(-0.1, -0.1)
        self.min_shift.setSingleStep(0.1)
        self.min_shift.setSpecialValueText("From the resolution")
        self.method = _choices(
            auto="Automatic", paper="OMAF as published", correlation="Correlation"
        )
        self.move_mode = _choices(each="Each building", together="All by one shift")
        self.keep_walls = QCheckBox("Keep shared walls together")
        self.keep_walls.setChecked(True)
        self.controls = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.controls.setAllowEmptyLayer(True, "None")
        self.controls.setLayer(None)
        self.controls.setToolTip("A few roofs drawn in the right place, or a reviewed result")
        self.model = QgsFileWidget()
        self.model.setFilter("Offset model (*.safetensors)")
        self.model.lineEdit().setPlaceholderText("None")
        self.output = save_picker("GeoPackage (*.gpkg)", "A new GeoPackage")

        self.target = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.target.setAllowEmptyLayer(True, "A new result")
        self.target.setLayer(None)
        self.target.setToolTip("Or a result of these footprints, which gets those that it lacks")

        self.advanced = QgsCollapsibleGroupBox("Advanced")
        self.advanced.setCollapsed(True)
        more = QFormLayout(self.advanced)
        more.addRow("Smallest shift", self.min_shift)
        more.addRow("Method", self.method)
        more.addRow("Move", self.move_mode)
        more.addRow(self.keep_walls)
        more.addRow("Controls", self.controls)
        more.addRow("Offset model", self.model)
        more.addRow("Save as", self.output)
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow("Footprints", self.footprints)
        layout.addRow("Imagery", self.imagery)
        layout.addRow("Features", self.scope)
        layout.addRow("Into", self.target)
        layout.addRow("Largest shift", self.max_shift)
        layout.addRow(self.advanced)

    def offer_results(self) -> None:
        """Of the project's layers, only results can be added to."""
        layers = QgsProject.instance().mapLayers().values()
        vectors = (layer for layer in layers if isinstance(layer, QgsVectorLayer))
        chosen = self.target.currentLayer()
        self.target.setExceptedLayerList(
            [one for one in vectors if not is_result(one.fields().names())]
        )
        self.target.setLayer(chosen)

    def options(self) -> Options:
        return Options(
            max_shift=self.max_shift.value() or None,
            min_shift=self.min_shift.value() if self.min_shift.value() >= 0 else None,
            method=self.method.currentData(),
            move=self.move_mode.currentData(),
            keep_walls=self.keep_walls.isChecked(),
            model=self.model.filePath(),
        )

    def output_path(self) -> Path | None:
        if not self.output.filePath():
            return None
        path = Path(self.output.filePath())
        return path if path.suffix.lower() == ".gpkg" else path.with_name(f"{path.name}.gpkg")
