"""Writing the report on a result."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsFeedback, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFormLayout, QPushButton, QWidget

from ...core.api.errors import RoofPinError
from ...core.api.files import staged
from ...gis.engine import check_cancelled
from ...gis.output import unused_path
from ...gis.report.report import Report
from ...gis.review.layers import imagery_of
from ..dock import Dock, TaskBar
from ..widgets import layer_picker, may_replace, plain_label, save_picker, saved_as

_SUFFIXES = (".html", ".htm")


class ReportBox(QWidget):
    def __init__(self, dock: Dock, task_bar: TaskBar) -> None:
        super().__init__()
        self._dock, self._task_bar = dock, task_bar
        self._result: QgsVectorLayer | None = None
        self._written = Path()
        self.imagery = layer_picker(Qgis.LayerFilter.RasterLayer)
        self.imagery.setAllowEmptyLayer(True, "No pictures")
        self.file = save_picker("Web page (*.html *.htm)", "A new file")
        self.button, self.open_button = QPushButton("Write the report"), QPushButton("Open it")
        self.outcome = plain_label()
        layout = QFormLayout(self)
        layout.addRow("Imagery", self.imagery)
        layout.addRow("File", self.file)
        for widget in (self.button, self.outcome, self.open_button):
            layout.addRow(widget)
        self.button.clicked.connect(self._write)
        self.open_button.clicked.connect(self._open)

    def set_result(self, result: QgsVectorLayer | None) -> None:
        self._result = result
        self._clear_outcome()
        self.imagery.setLayer(imagery_of(result, QgsProject.instance()) if result else None)

    def _clear_outcome(self) -> None:
        self.outcome.clear()
        self.open_button.hide()

    def _write(self) -> None:
        result: QgsVectorLayer = self._result  # without one, this box is out of reach
        self._clear_outcome()
        self._dock.withdraw_errors()
        path = unused_path(result, f"{result.name()} report", _SUFFIXES[0])
        if name := self.file.filePath():
            path = path.parent / (name if name.lower().endswith(_SUFFIXES) else name + _SUFFIXES[0])
        if not may_replace(path, self):
            return
        try:
            report = Report(
                result, self.imagery.currentLayer(), QgsProject.instance().transformContext()
            )
        except RoofPinError as error:
            self._dock.show_error(error)
            return

        def write(feedback: QgsFeedback) -> Path:
            with staged(path) as draft:
                draft.write_text(report.html(feedback), encoding="utf-8")
                check_cancelled(feedback)
            return path

        self._task_bar.follow(self._dock.run_task("Writing the report", write, self._show))

    def _show(self, path: Path) -> None:
        self._written = path
        self.outcome.setText(saved_as(path))
        self.open_button.show()

    def _open(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._written)))
