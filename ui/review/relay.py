"""Handing the results of background work to the main thread."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any, Callable

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api.errors import RoofPinError


class Relay(QObject):
    """Follows one future at a time: a newer one, or `drop`, makes it forget the last."""

    failed = pyqtSignal(object)  # a RoofPinError
    _done = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._awaited: Future[Any] | None = None
        self._then: Callable[[Any], None]
        self._done.connect(self._deliver)

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def follow(self, future: Future[Any], then: Callable[[Any], None]) -> None:
        self._awaited, self._then = future, then
        future.add_done_callback(self._announce)

    def drop(self) -> None:
        self._awaited = None

    def _announce(self, future: Future[Any]) -> None:
        self._done.emit(future)

    def _deliver(self, future: Future[Any]) -> None:
        if future is not self._awaited:
            return
        self._awaited = None
        try:
            if not future.cancelled():
                self._then(future.result())
        except RoofPinError as error:
            self.failed.emit(error)
