"""Applying a result to the layer that it came from."""

from __future__ import annotations

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QCheckBox, QFormLayout, QGroupBox, QPushButton

from ...core.api.errors import InputError, RoofPinError
from ...core.api.fields import is_result
from ...gis.export.apply import Application, Plan
from ...gis.export.choice import Choice
from ...gis.review.layers import original_of
from ..align.form import layer_picker
from ..dock import Dock, Task, TaskBar, plain_label


class ApplyBox(QGroupBox):
    def __init__(self, dock: Dock, task_bar: TaskBar) -> None:
        super().__init__("To the original layer")
        self._dock, self._task_bar = dock, task_bar
        self._result: QgsVectorLayer | None = None
        self._task: Task | None = None
        self.original = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.original.setAllowEmptyLayer(True)
        self.with_passed = QCheckBox("Also those that Align passed")
        self.with_passed.setToolTip("Otherwise only the buildings that a person accepted or placed")
        self.button, self.outcome = QPushButton("Apply to the original layer"), plain_label()
        layout = QFormLayout(self)
        layout.addRow("Original", self.original)
        for widget in (self.with_passed, self.button, self.outcome):
            layout.addRow(widget)
        self.button.clicked.connect(self._check)

    def set_result(self, result: QgsVectorLayer | None) -> None:
        self._result = result if result is not None and is_result(result.fields().names()) else None
        self.setVisible(self._result is not None)
        self.outcome.clear()
        self.original.setLayer(original_of(result, QgsProject.instance()) if self._result else None)

    def cancel(self) -> None:
        if self._task in self._dock.tasks:
            self._task.cancel()

    def _check(self) -> None:
        result: QgsVectorLayer = self._result  # without one, this box is hidden
        project = QgsProject.instance()
        choice = Choice.TRUSTED if self.with_passed.isChecked() else Choice.CONFIRMED
        original = self.original.currentLayer() or original_of(result, project)
        self.outcome.clear()
        try:
            if original is None:
                raise InputError("Add the original layer to the project, and choose it here.")
            application = Application(result, original, project.transformContext(), choice)
        except RoofPinError as error:
            self._dock.show_error(error)
            return

        def apply(plan: Plan) -> None:
            try:
                application.apply(plan)
            except RoofPinError as error:
                self._dock.show_error(error)
                return
            if plan.refused or plan.cut_off:
                result.selectByIds(plan.refused + plan.held + plan.cut_off)
            if plan.moves:
                self._dock.iface.setActiveLayer(original)  # so that Undo and Save act on it
            self.outcome.setText(_describe(plan, original.name()))

        self._task = self._dock.run_task("Matching features", application.plan, apply)
        self._task_bar.follow(self._task)


def _describe(plan: Plan, name: str) -> str:
    sentences = []
    if plan.moves:
        sentences.append(f"Moved {len(plan.moves):,} in {name}; save its edits to keep that.")
    if plan.in_place:
        sentences.append(f"{plan.in_place:,} were already in place.")
    if plan.refused:
        joined = f", and {len(plan.held):,} joined to them" if plan.held else ""
        sentences.append(
            f"Left out {len(plan.refused):,} that changed since the run{joined}; "
            "they are now selected in the result."
        )
    if plan.cut_off:
        sentences.append(
            f"Left out {len(plan.cut_off):,} that share walls with buildings outside the result; "
            "they are now selected in it. Align whole terraces to move them."
        )
    return " ".join(sentences) or "Nothing to apply: no moved building is confirmed yet."
