"""What the docks have in common: background work, its progress, and messages."""

from __future__ import annotations

import threading
from concurrent.futures import Future, wait
from typing import Any, Callable

from qgis.core import Qgis, QgsApplication, QgsProcessingFeedback, QgsTask
from qgis.gui import QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QWidget,
)

from ..core.api.errors import CancelledError, EngineMissingError, RoofPinError
from ..gis.background import Feedback, Relay, Worker
from .messages import Messages
from .widgets import question

_UNLOADING_SECONDS = 2  # that cancelled work gets to clear up


class _Listing(QgsTask):
    """Stands for a task in QGIS's list. QGIS's own proxy would announce the end of each."""

    def __init__(self, title: str, feedback: Feedback) -> None:
        super().__init__(title, QgsTask.Flag.CanCancel | QgsTask.Flag.Silent)
        self.over, self._feedback = threading.Event(), feedback
        feedback.progressChanged.connect(self.setProgress, Qt.ConnectionType.DirectConnection)

    def run(self) -> bool:
        return self.over.wait()

    def cancel(self) -> None:
        self._feedback.cancel()
        super().cancel()


class Task(QObject):
    """Work that the analyst can follow and cancel, in its dock and in QGIS's list of tasks."""

    ended = pyqtSignal()

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title, self.feedback = title, Feedback()
        self.future: Future[Any]
        self._worker, self._relay = Worker(), Relay()
        self._listing = _Listing(title, self.feedback)
        self._relay.failed.connect(self._end)

    def start(self, work: Callable[[QgsProcessingFeedback], Any]) -> None:
        QgsApplication.taskManager().addTask(self._listing)
        self.future = self._worker.submit(work, self.feedback)
        self._relay.follow(self.future, self._end)

    def cancel(self) -> None:
        self.feedback.cancel()

    def abandon(self) -> None:
        """Cancel, and never tell how it ended."""
        self.cancel()
        self._relay.drop()
        self._release()

    def _release(self) -> None:
        self._worker.close()
        self._listing.over.set()

    def _end(self, _: object) -> None:
        self._release()
        self.ended.emit()


class Dock(QgsDockWidget):
    wants_dock = pyqtSignal(str)  # asks the plugin to show the dock of this name
    _question = pyqtSignal(str, Future)

    def __init__(self, iface: Any, name: str) -> None:
        super().__init__(f"{name} - RoofPin", iface.mainWindow())
        self.setObjectName(f"RoofPin{name}Dock")
        self.iface = iface
        self.tasks: list[Task] = []
        self._news, self._errors = Messages(iface.messageBar()), Messages(iface.messageBar())
        self._warnings: set[str] = set()
        self._question.connect(self._answer)

    def set_content(self, content: QWidget) -> None:
        """Show `content`, scrolling it where the screen is too small."""
        area = QgsScrollArea()
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setWidgetResizable(True)
        area.setWidget(content)
        self.setWidget(area)

    def run_task(
        self, title: str, work: Callable[[QgsProcessingFeedback], Any], then: Callable[[Any], None]
    ) -> Task:
        """Do `work` in the background and hand its result to `then`, or show why it failed."""
        task = Task(title)

        def end() -> None:
            self.tasks.remove(task)
            if task.feedback.isCanceled():
                return
            try:
                then(task.future.result())
            except RoofPinError as error:
                self.show_error(error)

        task.ended.connect(end)
        task.feedback.warned.connect(self.warn_once)
        self.tasks.append(task)
        task.start(work)
        return task

    def cancel_tasks(self) -> None:
        for task in list(self.tasks):
            task.cancel()

    def shut_down(self) -> None:
        """The plugin is unloading: undo whatever this dock did to the rest of QGIS."""
        self._news.close()
        self._errors.close()
        for task in self.tasks:
            task.abandon()
        wait([task.future for task in self.tasks], _UNLOADING_SECONDS)

    def ask_from_task(self, notice: str) -> bool:
        """From a task's thread: show `notice` and wait to hear whether to go on."""
        answer: Future[bool] = Future()
        self._question.emit(notice, answer)
        while not wait([answer], 0.05).done:
            if any(task.feedback.isCanceled() for task in list(self.tasks)):
                return False
        return answer.result()

    def _answer(self, notice: str, answer: Future[bool]) -> None:
        ok = QMessageBox.StandardButton.Ok
        box = question("RoofPin", notice, ok, self)
        box.finished.connect(lambda choice: answer.set_result(choice == ok))
        box.open()

    def tell(self, text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
        self._news.tell(text, level)

    def warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.tell(text, Qgis.MessageLevel.Warning)

    def withdraw_errors(self) -> None:
        """The analyst is trying again, or has succeeded."""
        self._errors.withdraw()

    def show_error(self, error: RoofPinError) -> None:
        if not isinstance(error, CancelledError):
            self._errors.warn(error)
        if isinstance(error, EngineMissingError):
            self.wants_dock.emit("Engine")


class TaskBar(QWidget):
    """A progress bar with Cancel, shown while the task it follows runs."""

    busy = pyqtSignal(bool)

    def __init__(self) -> None:
        super().__init__()
        self._bar = QProgressBar()
        self.cancel_button = QPushButton("Cancel")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar, 1)
        layout.addWidget(self.cancel_button)
        self.hide()

    def follow(self, task: Task) -> None:
        self._show_progress(0)
        self._show_text(task.title)
        task.feedback.progressChanged.connect(self._show_progress)
        task.feedback.said.connect(self._show_text)
        task.ended.connect(self._end)
        self.cancel_button.clicked.connect(task.feedback.cancel)
        self.show()
        self.busy.emit(True)

    def _show_progress(self, percent: float) -> None:
        self._bar.setValue(round(percent))

    def _show_text(self, text: str) -> None:
        self._bar.setFormat(f"{text}  %p%")

    def _end(self) -> None:
        self.hide()
        self.busy.emit(False)
