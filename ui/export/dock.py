"""Ship a result: apply it to the original layer, write it to a file, or report on it."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QFormLayout, QTabWidget, QVBoxLayout, QWidget

from ...core.api import fields
from ...core.api.errors import RoofPinError
from ..dock import Dock, TaskBar
from ..widgets import layer_picker
from .apply_box import ApplyBox
from .file_box import FileBox
from .report_box import ReportBox


class ExportDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Export")
        self.result = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.task_bar = TaskBar()
        self.file_box, self.apply_box = FileBox(self, self.task_bar), ApplyBox(self, self.task_bar)
        self.report_box, self.tabs = ReportBox(self, self.task_bar), QTabWidget()
        for box, title in (
            (self.apply_box, "Apply"),
            (self.file_box, "File"),
            (self.report_box, "Report"),
        ):
            self.tabs.addTab(box, title)
        content, form = QWidget(), QFormLayout()
        form.addRow("Result", self.result)
        layout = QVBoxLayout(content)
        layout.addLayout(form)
        for widget in (self.tabs, self.task_bar):
            layout.addWidget(widget)
        self.set_content(content)

        self.result.layerChanged.connect(self._take_layer)
        self.visibilityChanged.connect(self._take_active_layer)
        for widget in (self.result, self.tabs):
            self.task_bar.busy.connect(widget.setDisabled)
        QgsProject.instance().layersWillBeRemoved.connect(self.apply_box.cancel)
        self._take_layer()

    def shut_down(self) -> None:
        QgsProject.instance().layersWillBeRemoved.disconnect(self.apply_box.cancel)
        super().shut_down()

    def _take_active_layer(self, visible: bool) -> None:
        layer = self.iface.activeLayer()
        names = layer.fields().names() if isinstance(layer, QgsVectorLayer) else []
        if visible and not self.tasks and fields.SOURCE_ID in names:
            self.result.setLayer(layer)

    def _take_layer(self) -> None:
        layer = self.result.currentLayer()
        aligned = layer is not None and fields.is_result(layer.fields().names())
        try:
            self.file_box.set_result(layer)
            for box in (self.apply_box, self.report_box):
                self.tabs.setTabEnabled(self.tabs.indexOf(box), aligned)
                box.set_result(layer if aligned else None)
            self.tabs.setCurrentWidget(self.apply_box if aligned else self.file_box)
        except RoofPinError as error:
            self.show_error(error)
