"""Applying a result to the layer that it came from."""

from __future__ import annotations

from qgis.core import Qgis, QgsFeature, QgsProject, QgsVectorLayer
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
from ...gis.export.lacking import put_up_for_review
from ...gis.export.plan import ApplyPlan, ForGone, GonePolicy
from ...gis.review.layers import original_of
from ..dock import Dock, Task, TaskBar
from ..waiting import modal_progress
from ..widgets import layer_picker, plain_label, question

_LACKING = (
    "What the result lacks was deleted from it without RoofPin, is new in the original, or was "
    "never aligned."
)
_MOST_TAKEN_UP = 1000  # more than these are a district, which Align should add to the result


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
        self.lacking_button = QPushButton()
        self.lacking_button.setToolTip("Copy them into the result, to mark as gone or to keep")
        self._lacking: tuple[str, list[QgsFeature]] = "", []  # with the id of their layer
        layout = QFormLayout(self)
        layout.addRow("Original", self.original)
        layout.addRow("Features", self.features)
        layout.addRow("Gone", self.gone)
        for widget in (self._flag, self.button, self.outcome, self.lacking_button):
            layout.addRow(widget)
        self.button.clicked.connect(self._check)
        self.lacking_button.clicked.connect(self._review_lacking)
        self.gone.currentIndexChanged.connect(self._show_flag)
        self._show_flag()

    def set_result(self, result: QgsVectorLayer | None) -> None:
        self._result = result
        self._clear()
        self.original.setLayer(original_of(result, QgsProject.instance()) if result else None)

    def cancel(self) -> None:
        if self._task in self._dock.tasks:
            self._task.cancel()
        if self.question is not None:
            self.question.reject()

    def _clear(self) -> None:
        self.outcome.clear()
        self.lacking_button.hide()

    def _show_flag(self) -> None:
        self._flag.setVisible(self.gone.currentData() is ForGone.FLAG)

    def _check(self) -> None:
        result: QgsVectorLayer = self._result  # without one, this box is out of reach
        project = QgsProject.instance()
        original = self.original.currentLayer() or original_of(result, project)
        gone = GonePolicy(
            self.gone.currentData(), self.flag_field.text().strip(), self.flag_value.text()
        )
        self._clear()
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
            "Reading the result",
            application.plan,
            lambda plan: self._ask(application, plan, original),
        )
        self._task_bar.follow(self._task)

    def _ask(self, application: Application, plan: ApplyPlan, original: QgsVectorLayer) -> None:
        left = _listed("Left as they are:", plan.omissions())
        if self._result is not None and (plan.refused or plan.cut_off):
            self._result.selectByIds(plan.refused + plan.held + plan.cut_off)
            left += "\nThose that had to be left out are selected in the result."
        if plan.lacking:
            left += f"\n{_LACKING}"
        self._lacking = original.id(), plan.lacking
        self.lacking_button.setText(f"Review the {len(plan.lacking):,} that it lacks")
        self.lacking_button.setVisible(0 < len(plan.lacking) <= _MOST_TAKEN_UP)
        if plan.is_empty:
            self.outcome.setText(f"There is nothing to apply.\n{left}")
            return

        apply = QMessageBox.StandardButton.Apply

        def answer(button: int) -> None:
            self.question = None
            if button == apply:
                self._apply(application, plan, original, left)

        changes = _listed(f"In {original.name()}, there will be:", plan.changes())
        self.question = question("Apply", f"{changes}\n\n{left}".strip(), apply, self)
        self.question.finished.connect(answer)
        self.question.open()

    def _apply(
        self, application: Application, plan: ApplyPlan, original: QgsVectorLayer, left: str
    ) -> None:
        try:
            with modal_progress(f"Updating {len(plan.edits):,} buildings", self) as feedback:
                application.apply(plan, feedback)
        except RoofPinError as error:
            self._dock.show_error(error)
            return
        self._dock.iface.setActiveLayer(original)  # so that Undo and Save act on it
        done = _listed(f"Save the edits of {original.name()} to keep these:", plan.changes())
        self.outcome.setText(f"{done}\n{left}".strip())

    def _review_lacking(self) -> None:
        name, features = self._lacking
        self._clear()
        try:
            put_up_for_review(self._result, QgsProject.instance().mapLayer(name), features)
        except RoofPinError as error:
            self._dock.show_error(error)
            return
        self._dock.iface.setActiveLayer(self._result)
        self._dock.wants_dock.emit("Review")


def _listed(heading: str, lines: list[str]) -> str:
    return "\n    ".join([heading, *lines]) if lines else ""
