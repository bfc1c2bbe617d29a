"""Background work: a `Worker` does it, and a `Relay` brings its outcome to the main thread."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, TypeVar

from qgis.core import Qgis, QgsProcessingFeedback
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..core.api.errors import RoofPinError
from ..core.api.memory import naming_lack_of_memory
from .engine import log

Outcome = TypeVar("Outcome")


class Feedback(QgsProcessingFeedback):
    """Passes on as signals what the analyst should see."""

    said = pyqtSignal(str)
    warned = pyqtSignal(str)

    def setProgressText(self, text: str) -> None:
        self.said.emit(text)

    def pushWarning(self, text: str) -> None:
        self.warned.emit(text)


@contextlib.contextmanager
def telling_errors(tell: Callable[[RoofPinError], None]) -> Iterator[None]:
    """For a slot, which has no caller to raise to."""
    try:
        yield
    except RoofPinError as error:
        tell(error)


class Worker:
    """Does work in turn on a thread of its own. Whatever fails, fails with a `RoofPinError`.

    QGIS's task manager has a thread to a core, so there a key press could wait for a long run.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    def submit(self, work: Callable[..., Outcome], *arguments: object) -> Future[Outcome]:
        return self._thread.submit(_attempt, work, *arguments)

    def close(self) -> None:
        """Drops the work that has not begun, and never waits for the rest: it may be stalled."""
        self._thread.shutdown(wait=False, cancel_futures=True)


def _attempt(work: Callable[..., Outcome], *arguments: object) -> Outcome:
    try:
        with naming_lack_of_memory():
            return work(*arguments)
    except RoofPinError:
        raise
    except Exception as error:
        log(traceback.format_exc(), Qgis.MessageLevel.Critical)
        raise RoofPinError(f"This failed ({error}); the RoofPin log has the details.") from error


class Relay(QObject):
    """Follows one future at a time: a newer one, or `drop`, makes it forget the last.

    An outcome comes through the event loop, even one that is ready.
    """

    failed = pyqtSignal(object)  # a RoofPinError
    _done = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._awaited: Future[Any] | None = None
        self._then: Callable[[Any], None]
        self._done.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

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
