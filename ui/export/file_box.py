"""Exporting to a file."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsProjectionSelectionWidget
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from ...core.api.errors import InputError, RoofPinError
from ...core.api.output.layer_file import LayerFile
from ...gis.export.choice import choices_for
from ...gis.export.export import Export, formats
from ...gis.output import unused_path
from ..dock import Dock, TaskBar
from ..widgets import may_replace, plain_label, save_picker, saved_as


class FileBox(QWidget):
    def __init__(self, dock: Dock, task_bar: TaskBar) -> None:
        super().__init__()
        self._dock, self._task_bar = dock, task_bar
        self._result: QgsVectorLayer | None = None
        self.format, self.features = QComboBox(), QComboBox()
        self.features.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        for suffix, name in formats().items():
            self.format.addItem(name, suffix)
        self.file = save_picker("", "A new file")
        self.table = QLineEdit()
        self.table.setPlaceholderText("Named after the file")
        self.crs = QgsProjectionSelectionWidget()
        self.rp_fields = QCheckBox("With RoofPin's rp_ fields")
        self.rp_fields.setChecked(True)
        self.button, self.outcome = QPushButton("Export"), plain_label()

        layout = QFormLayout(self)
        layout.addRow("Format", self.format)
        layout.addRow("File", self.file)
        layout.addRow("Layer", self.table)
        layout.addRow("CRS", self.crs)
        layout.addRow("Features", self.features)
        for widget in (self.rp_fields, self.button, self.outcome):
            layout.addRow(widget)
        self.format.currentIndexChanged.connect(self._follow_format)
        self.file.fileChanged.connect(self._follow_file)
        self.button.clicked.connect(self._export)
        self._follow_format()

    def set_result(self, result: QgsVectorLayer | None) -> None:
        self._result = result
        self.features.clear()
        self.outcome.clear()
        if result is not None:
            self.crs.setCrs(result.crs())
            for choice in choices_for(result.fields()):
                self.features.addItem(choice.value, choice)

    def _follow_format(self) -> None:
        suffix = self.format.currentData()
        self.file.setFilter(f"{self.format.currentText()} (*{suffix})")
        self.table.setEnabled(suffix == ".gpkg")
        if self.file.filePath() and Path(self.file.filePath()).suffix.lower() in formats():
            self.file.setFilePath(str(self._path()))

    def _follow_file(self, text: str) -> None:
        if (index := self.format.findData(Path(text).suffix.lower())) >= 0:
            self.format.setCurrentIndex(index)

    def _path(self) -> Path:
        path, suffix = Path(self.file.filePath()), self.format.currentData()
        if path.suffix.lower() == suffix:
            return path
        return (
            path.with_suffix(suffix)
            if path.suffix.lower() in formats()
            else Path(f"{path}{suffix}")
        )

    def _export(self) -> None:
        result, suffix = self._result, self.format.currentData()
        table = self.table.text().strip() if self.table.isEnabled() else ""
        self.outcome.clear()
        self._dock.withdraw_errors()
        try:
            if result is None:
                raise InputError("Add a result of Align or of Locate to the project first.")
            path = unused_path(result, f"{result.name()} export", suffix)
            if self.file.filePath():
                path = path.parent / self._path()
            export = Export(
                result,
                path,
                QgsProject.instance().transformContext(),
                self.crs.crs(),
                self.features.currentData(),
                self.rp_fields.isChecked(),
                table or None,
            )
            if not may_replace(LayerFile(path, table), self):
                return
        except RoofPinError as error:
            self._dock.show_error(error)
            return

        def report(written: tuple[str, int]) -> None:
            self.outcome.setText(
                " ".join([f"{written[1]:,} features.", saved_as(path), *export.notes])
            )

        self._task_bar.follow(self._dock.run_task("Exporting", export.run, report))
