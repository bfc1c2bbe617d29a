"""The tasks that the analyst is waiting for."""

from __future__ import annotations

from typing import Any, Callable

from qgis.PyQt.QtCore import QTimer

from ..dock import Dock, Task, TaskBar


class Waiting(TaskBar):
    """The photo's preparation, and one other task. A newer one of either replaces the older."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self._preparation: Task | None = None
        self._task: Task | None = None
        self._following = QTimer(self, singleShot=True)  # fires once the bar has let a task go
        self._following.timeout.connect(self._follow_earliest)
        self.cancel_button.clicked.connect(self.stop_preparing)
        self.cancel_button.clicked.connect(self.stop)

    @property
    def is_busy(self) -> bool:
        return self._is_live(self._task)

    def start(self, title: str, work: Callable[..., Any], then: Callable[[Any], None]) -> None:
        self.stop()
        self._task = self._run(title, work, then)
        self._follow_earliest()

    def prepare(self, work: Callable[..., Any], then: Callable[[Any], None]) -> None:
        self.stop_preparing()
        self._preparation = self._run("Preparing", work, then)
        self._follow_earliest()

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def stop_preparing(self) -> None:
        if self._preparation is not None:
            self._preparation.cancel()

    def _run(self, title: str, work: Callable[..., Any], then: Callable[[Any], None]) -> Task:
        task = self._dock.run_task(title, work, then)
        task.ended.connect(self._following.start)
        return task

    def _is_live(self, task: Task | None) -> bool:
        return task is not None and task in self._dock.tasks and not task.feedback.isCanceled()

    def _follow_earliest(self) -> None:
        if task := next(filter(self._is_live, (self._preparation, self._task)), None):
            self.follow(task)
