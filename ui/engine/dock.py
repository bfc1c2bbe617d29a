"""Install the engine, or choose one, and see what it runs on."""

from __future__ import annotations

import functools
import os
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingFeedback
from qgis.gui import QgsCollapsibleGroupBox, QgsFileWidget
from qgis.PyQt.QtWidgets import (
    QApplication,
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from ...core.api.engine import Describe
from ...core.api.errors import EngineError, EngineMissingError, RoofPinError
from ...gis.engine import ENGINE
from ...gis.install.diagnostics import diagnostics, engine_facts
from ...gis.install.installer import install
from ...gis.install.plan import InstallPlan, has_nvidia_gpu
from ...gis.interpreter import INSTALLED_INTERPRETER, engine_python
from ...gis.locate.models import describe_models
from ...gis.settings import INTERPRETER
from ..dock import Dock, TaskBar
from ..widgets import plain_label

_OFFER = (
    "RoofPin computes in a Python environment of its own, kept in your QGIS profile. "
    "QGIS's own Python is not touched."
)


class EngineDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Engine")
        self.facts: dict[str, str] = {}
        self.state, self.size_note = plain_label(), plain_label()
        self.install_button, self.copy_button = QPushButton(), QPushButton("Copy diagnostics")
        self.task_bar = TaskBar()
        self.status = QTextEdit(readOnly=True)
        self.cuda = QCheckBox("For an NVIDIA GPU (CUDA)", checked=has_nvidia_gpu())
        self.packages = QLineEdit(placeholderText="PyPI")
        self.packages.setToolTip("A mirror's address, or a folder of wheels to install offline")
        self.interpreter = QgsFileWidget()
        self.interpreter.setFilePath(INTERPRETER.get())
        self.interpreter.lineEdit().setPlaceholderText("The installed one")
        self.interpreter.setToolTip("A Python 3.11 or later that has the engine's packages")
        if "ROOFPIN_PYTHON" in os.environ:
            self.interpreter.setToolTip("The variable ROOFPIN_PYTHON is set, and overrides this")

        self.advanced = QgsCollapsibleGroupBox("Advanced")
        self.advanced.setCollapsed(True)
        more = QFormLayout(self.advanced)
        more.addRow(self.cuda)
        more.addRow("Packages", self.packages)
        more.addRow("Interpreter", self.interpreter)
        content = QWidget()
        layout = QVBoxLayout(content)
        for widget in (
            self.state,
            self.size_note,
            self.install_button,
            self.task_bar,
            self.advanced,
        ):
            layout.addWidget(widget)
        layout.addWidget(self.status, 1)
        layout.addWidget(self.copy_button)
        self.set_content(content)

        self.install_button.clicked.connect(self._install)
        self.copy_button.clicked.connect(self._copy)
        self.cuda.toggled.connect(self._show_size)
        self.packages.textChanged.connect(self._show_size)
        self.interpreter.fileChanged.connect(self._choose_interpreter)
        self.task_bar.busy.connect(self.install_button.setHidden)
        self.task_bar.busy.connect(self.advanced.setDisabled)
        self.visibilityChanged.connect(self._refresh_if_shown)
        self._show_size()

    def shut_down(self) -> None:
        self.visibilityChanged.disconnect(self._refresh_if_shown)
        super().shut_down()

    def show_error(self, error: RoofPinError) -> None:
        """Here, where it stays readable: a failed install is not to be missed."""
        self._show(str(error), {"Problem": str(error)})

    def _plan(self) -> InstallPlan:
        return InstallPlan(self.cuda.isChecked(), self.packages.text().strip())

    def _show_size(self) -> None:
        self.size_note.setText(self._plan().describe_size())

    def _install(self) -> None:
        def finish(python: Path) -> None:
            self.interpreter.setFilePath("")
            self.tell("The engine is installed.", Qgis.MessageLevel.Success)
            self._refresh()

        self.cancel_tasks()
        self.state.setText("Installing. You can go on working in QGIS.")
        task = self.run_task("Installing", functools.partial(install, self._plan()), finish)
        task.ended.connect(lambda: self._refresh_if_shown(task.feedback.isCanceled()))
        self.task_bar.follow(task)

    def _choose_interpreter(self, path: str) -> None:
        # The text is also reported while it is being typed.
        if path != INTERPRETER.get() and (not path or Path(path).is_file()):
            INTERPRETER.set(path)
            self.cancel_tasks()
            ENGINE.stop()
            self._refresh()

    def _refresh_if_shown(self, shown: bool) -> None:
        if shown and not self.tasks:
            self._refresh()

    def _refresh(self) -> None:
        try:
            python = engine_python()
        except EngineMissingError as error:
            lost = INTERPRETER.get() or INSTALLED_INTERPRETER.get()
            self._show(str(error) if lost else _OFFER, {"Interpreter": lost or "not installed"})
            return

        def describe(feedback: QgsProcessingFeedback) -> tuple[str, dict[str, str]]:
            try:
                return "The engine is ready.", engine_facts(ENGINE.call(Describe(), feedback))
            except EngineError as error:
                return str(error), {"Interpreter": str(python), "Problem": str(error)}

        self._show("Starting the engine…", {"Interpreter": str(python)})
        self.run_task("Starting the engine", describe, lambda found: self._show(*found))

    def _show(self, state: str, engine: dict[str, str]) -> None:
        self.facts = {**engine, **describe_models()}
        self.state.setText(state)
        again = Path(INSTALLED_INTERPRETER.get()).is_file()
        self.install_button.setText("Install again" if again else "Install the engine")
        rows = (f"<p><b>{escape(k)}</b><br>{escape(v)}</p>" for k, v in self.facts.items())
        self.status.setHtml("".join(rows))

    def _copy(self) -> None:
        QApplication.clipboard().setText(diagnostics(self.facts))
