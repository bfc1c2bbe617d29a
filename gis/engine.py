"""The client of the engine process. Safe to use from any thread."""

from __future__ import annotations

import contextlib
import itertools
import subprocess  # nosec B404
import threading
from concurrent import futures
from typing import Any

from qgis.core import Qgis, QgsFeedback, QgsMessageLog

from ..core.api import errors, wire
from ..core.api.engine import Answer, Ask, Cancel, Done, Failed, Progress, Request
from ..core.pipeline.work import Call, Work
from .feedback import reporter_for
from .interpreter import engine_python, start_program
from .settings import PLUGIN_ROOT

# By default glibc returns each large array to the system, and pays in page faults for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(160 << 20)}


def log(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    QgsMessageLog.logMessage(text, "RoofPin", level, notifyUser=False)


def check_cancelled(feedback: QgsFeedback | None) -> None:
    if feedback is not None and feedback.isCanceled():
        raise errors.CancelledError("Cancelled.")


class _Process:
    """One life of the engine."""

    def __init__(self) -> None:
        launcher = PLUGIN_ROOT / "core" / "engine" / "launch.py"
        python, pipe = engine_python(), subprocess.PIPE
        try:
            self.popen = start_program(
                [str(python), "-I", str(launcher)], _ALLOCATOR, stdin=pipe, stdout=pipe, stderr=pipe
            )
        except OSError as error:
            raise errors.EngineError(
                f"{python} cannot be started ({error.strerror}); "
                "choose another interpreter in Plugins > RoofPin > Engine."
            ) from error
        self.alive = True
        self._calls: dict[int, Call[Any]] = {}
        self._numbers = itertools.count()
        self._bookkeeping = threading.Lock()
        self._writing = threading.Lock()
        self._last_words = ""
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._read_answers, daemon=True).start()

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        with self._bookkeeping:
            if not self.alive:
                raise self._obituary()
            number = next(self._numbers)
            call = self._calls[number] = Call(lambda: self.send(Cancel(number)))
        self.send(Ask(number, request))
        return call

    def send(self, message: Ask | Cancel) -> None:
        # If the engine has gone, `_read_answers` tells everyone who waits.
        with self._writing, contextlib.suppress(OSError):
            if not self.popen.stdin.closed:
                wire.write(self.popen.stdin, message)

    def _read_answers(self) -> None:
        with self.popen.stdout as answers, contextlib.suppress(EOFError):
            while True:
                self._deliver(wire.read(answers))
        self.popen.wait()
        self._log_reader.join(1)
        with self._writing, contextlib.suppress(OSError):
            self.popen.stdin.close()
        with self._bookkeeping:
            self.alive = False
            for call in self._calls.values():
                call.future.set_exception(self._obituary())

    def _deliver(self, message: Progress | Done | Failed) -> None:
        if isinstance(message, Progress):
            self._calls[message.id].progress = message
        elif isinstance(message, Done):
            self._calls.pop(message.id).future.set_result(message.answer)
        else:
            error = getattr(errors, message.error, errors.EngineError)
            self._calls.pop(message.id).future.set_exception(error(message.text))

    def _read_log(self) -> None:
        with self.popen.stderr as lines:
            for line in lines:
                self._last_words = line.decode(errors="replace").rstrip()
                log(self._last_words)

    def _obituary(self) -> errors.EngineError:
        if self._last_words.startswith(("ModuleNotFoundError", "ImportError")):
            return errors.EngineError(
                f"The engine's Python lacks a package ({self._last_words}); "
                "install the engine from Plugins > RoofPin > Engine."
            )
        return errors.EngineError(
            "The engine stopped unexpectedly, perhaps for lack of memory; run again to restart it."
        )


class Engine:
    """Starts its process on first use, and again after that process has ended."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._starting = threading.Lock()

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.popen.pid if process and process.popen.poll() is None else None

    def start(self) -> _Process:
        """Returns at once, so call it early to hide the engine's imports behind other work."""
        with self._starting:
            if self._process is None or self.pid is None:
                self._process = _Process()
            return self._process

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        return self.start().submit(request)

    def call(self, request: Request[Answer], feedback: QgsFeedback | None = None) -> Answer:
        return Work(self, reporter_for(feedback)).call(request)

    def stop(self) -> None:
        with self._starting:
            process, self._process = self._process, None
        if process is not None:
            process.popen.kill()
            process.popen.wait()


ENGINE = Engine()


def engine_work(feedback: QgsFeedback | None = None) -> Work:
    """What the pipeline needs to run on the engine, and to report to QGIS."""
    return Work(ENGINE, reporter_for(feedback))


def call_in_own_process(request: Request[Answer], feedback: QgsFeedback | None) -> Answer:
    """For long work such as training, which must not hold up the shared engine.

    On Cancel the work gets some time to save its state before the process ends.
    """
    engine = Engine()
    try:
        call = engine.submit(request)
        try:
            return Work(engine, reporter_for(feedback)).wait(call)
        finally:
            futures.wait([call.future], timeout=30)
    finally:
        engine.stop()
