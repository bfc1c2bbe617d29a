"""Applying a result to the layer that it came from."""

from __future__ import annotations

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QWidget,
)

from ...core.api.errors import InputError, RoofPinError
from ...gis.export.apply import Application
from ...gis.export.choice import Choice
from ...gis.export.plan import ApplyPlan, ForGone, GonePolicy
from ...gis.review.layers import original_of
from ..align.form import layer_picker
from ..dock import Dock, Task, TaskBar, plain_label


class ApplyBox(QWidget):
    """
    Attributes:
        question: the counts, while they wait for the analyst's yes.
    """

    def __init__(self, dock: Dock, task_bar: TaskBar) -> None:
        super().__init__()
        self._dock, self._task_bar = dock, task_bar
        self._result: QgsVectorLayer | None = None
        self._task: Task | None = None
        self.question: QMessageBox | None = None
        self.original = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.original.setAllowEmptyLayer(True)
        self.features, self.gone = QComboBox(), QComboBox()
        for box, choices in (
            (self.features, (Choice.TRUSTED, Choice.CONFIRMED)),
            (self.gone, ForGone),
        ):
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            for choice in choices:
                box.addItem(choice.value, choice)
        self.flag_field, self.flag_value = QLineEdit(GonePolicy.field), QLineEdit(GonePolicy.value)
        self.flag_field.setToolTip("A field of the original layer; it is added if there is none")
        self._flag = QWidget()
        flag = QHBoxLayout(self._flag)
        flag.setContentsMargins(0, 0, 0, 0)
        for widget in (self.flag_field, plain_label("="), self.flag_value):
            flag.addWidget(widget)
        self.button, self.outcome = QPushButton("Apply…"), plain_label()
        layout = QFormLayout(self)
        layout.addRow("Original", self.original)
        layout.addRow("Features", self.features)
        layout.addRow("Gone", self.gone)
        for widget in (self._flag, self.button, self.outcome):
            layout.addRow(widget)
        self.button.clicked.connect(self._check)
        self.gone.currentIndexChanged.connect(self._show_flag)
        self._show_flag()

    def set_result(self, result: QgsVectorLayer | None) -> None:
        self._result = result
        self.outcome.clear()
        self.original.setLayer(original_of(result, QgsProject.instance()) if result else None)

    def cancel(self) -> None:
        if self._task in self._dock.tasks:
            self._task.cancel()
        if self.question is not None:
            self.question.reject()

    def _show_flag(self) -> None:
        self._flag.setVisible(self.gone.currentData() is ForGone.FLAG)

    def _check(self) -> None:
        result: QgsVectorLayer = self._result  # without one, this box is out of reach
        project = QgsProject.instance()
        original = self.original.currentLayer() or original_of(result, project)
        gone = GonePolicy(
            self.gone.currentData(), self.flag_field.text().strip(), self.flag_value.text()
        )
        self.outcome.clear()
        self._dock.withdraw_errors()
        try:
            if original is None:
                raise InputError("Add the original layer to the project, and choose it here.")
            context, choice = project.transformContext(), self.features.currentData()
            application = Application(result, original, context, choice, gone)
        except RoofPinError as error:
            self._dock.show_error(error)
            return
        self._task = self._dock.run_task(
            "Matching features",
            application.plan,
            lambda plan: self._ask(application, plan, original),
        )
        self._task_bar.follow(self._task)

    def _ask(self, application: Application, plan: ApplyPlan, original: QgsVectorLayer) -> None:
        left = _listed("Left as they are:", plan.omissions())
        if self._result is not None and (plan.refused or plan.cut_off):
            self._result.selectByIds(plan.refused + plan.held + plan.cut_off)
            left += "\nThose that had to be left out are selected in the result."
        if plan.is_empty:
            self.outcome.setText(f"There is nothing to apply.\n{left}")
            return

        def answer(button: int) -> None:
            self.question = None
            if button == buttons.Apply:
                self._apply(application, plan, original, left)

        buttons = QMessageBox.StandardButton
        text = (
            f"{_listed(f'In {original.name()}, there will be:', plan.changes())}\n\n{left}".strip()
        )
        self.question = QMessageBox(
            QMessageBox.Icon.Question, "Apply", text, buttons.Apply | buttons.Cancel, self
        )
        self.question.setTextFormat(Qt.TextFormat.PlainText)
        self.question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.question.finished.connect(answer)
        self.question.open()

    def _apply(
        self, application: Application, plan: ApplyPlan, original: QgsVectorLayer, left: str
    ) -> None:
        try:
            application.apply(plan)
        except RoofPinError as error:
            self._dock.show_error(error)
            return
        self._dock.iface.setActiveLayer(original)  # so that Undo and Save act on it
        done = _listed(f"Save the edits of {original.name()} to keep these:", plan.changes())
        self.outcome.setText(f"{done}\n{left}".strip())


def _listed(heading: str, lines: list[str]) -> str:
    return "\n    ".join([heading, *lines]) if lines else ""
