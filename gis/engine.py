"""The client of the engine process. Safe to use from any thread."""

from __future__ import annotations

import collections
import contextlib
import itertools
import queue
import subprocess  # nosec B404
import threading
from concurrent import futures
from typing import Any

from qgis.core import Qgis, QgsFeedback, QgsMessageLog

from ..core.api import errors, wire
from ..core.api.engine import (
    Answer,
    Ask,
    Cancel,
    Done,
    Failed,
    GpuLost,
    Notice,
    Progress,
    Request,
    Started,
)
from ..core.api.memory import is_out_of_memory
from ..core.pipeline.work import Call, Work
from .crashes import why_the_engine_stopped
from .feedback import reporter_for
from .interpreter import engine_python, start_program
from .settings import PLUGIN_ROOT

_START_SECONDS = 60  # for Python and NumPy to load; torch may take as long as it needs
_SAVING_SECONDS = 30
_OUTPUT_LINES_KEPT = 100
_MOST_GPU_FAILURES = 2  # after which the engine is started without the GPU
_OTHER_INTERPRETER = "choose another interpreter in Plugins > RoofPin > Engine."


def log(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    QgsMessageLog.logMessage(text, "RoofPin", level, notifyUser=False)


def check_cancelled(feedback: QgsFeedback | None) -> None:
    if feedback is not None and feedback.isCanceled():
        raise errors.CancelledError("Cancelled.")


class _Process:
    """One life of the engine. A thread serves each of its pipes, so that no caller ever blocks."""

    def __init__(self, use_gpu: bool) -> None:
        launcher = PLUGIN_ROOT / "core" / "engine" / "launch.py"
        self._python, pipe = engine_python(), subprocess.PIPE
        variables = {} if use_gpu else {"CUDA_VISIBLE_DEVICES": "-1"}
        command = [str(self._python), "-I", str(launcher)]
        try:
            self.popen = start_program(command, variables, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            if is_out_of_memory(error):
                raise errors.OutOfMemoryError from error
            raise errors.EngineError(
                f"{self._python} cannot be started ({error.strerror}); {_OTHER_INTERPRETER}"
            ) from error
        self.ended: errors.RoofPinError | None = None  # why it has
        self.gpu_lost = False
        self._retired = False
        self._memory_limit: int | None = None
        self._calls: dict[int, Call[Any]] = {}
        self._numbers = itertools.count()
        self._bookkeeping = threading.RLock()
        self._started = threading.Event()
        self._outbox: queue.SimpleQueue[Ask | Cancel | None] = queue.SimpleQueue()
        self._recent_output: collections.deque[str] = collections.deque(maxlen=_OUTPUT_LINES_KEPT)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        for serve in (self._write_requests, self._read_answers):
            threading.Thread(target=serve, daemon=True).start()

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        with self._bookkeeping:
            if self.ended:
                raise self.ended
            number = next(self._numbers)
            call = self._calls[number] = Call(lambda: self._outbox.put(Cancel(number)))
        self._outbox.put(Ask(number, request))
        return call

    def retire(self) -> None:
        """End once the requests that were made have been answered."""
        with self._bookkeeping:
            self._retired = True
            if not self._calls:
                self._outbox.put(None)

    def end(self, reason: errors.RoofPinError) -> None:
        """End now, and give `reason` to everyone who waits."""
        with self._bookkeeping:
            self.ended = self.ended or reason
            calls, self._calls = self._calls, {}
        self.popen.kill()
        self._outbox.put(None)
        self._started.set()
        for call in calls.values():
            call.future.set_exception(self.ended)

    def _write_requests(self) -> None:
        if not self._started.wait(_START_SECONDS):
            text = f"{self._python} did not start the engine in {_START_SECONDS} s"
            self.end(errors.EngineError(f"{text}; {_OTHER_INTERPRETER}"))
        try:
            # If the engine has gone, `_read_answers` learns why.
            with contextlib.suppress(OSError), self.popen.stdin as requests:
                while message := self._outbox.get():
                    wire.write(requests, message)
        except Exception as error:
            self._break_off(error)

    def _read_answers(self) -> None:
        try:
            with self.popen.stdout as answers:
                while True:
                    self._deliver(wire.read(answers, self._note))
        except EOFError:
            exit_code = self.popen.wait()
            self._log_reader.join(1)
            output = "\n".join(self._recent_output.copy())
            self.end(why_the_engine_stopped(output, exit_code, self._memory_limit))
        except Exception as error:
            self._break_off(error)

    def _break_off(self, error: Exception) -> None:
        garbled = errors.EngineError(f"A message to or from the engine was unusable ({error}).")
        self.end(errors.OutOfMemoryError() if is_out_of_memory(error) else garbled)

    def _deliver(self, message: Started | GpuLost | Notice | Progress | Done | Failed) -> None:
        if isinstance(message, Started):
            self._memory_limit = message.memory_limit
            self._started.set()
        elif isinstance(message, GpuLost):
            self.gpu_lost = True
        elif isinstance(message, Notice):
            self._calls[message.id].notices.append(message.text)
        elif isinstance(message, Progress):
            self._calls[message.id].progress = message
        elif isinstance(message, Done):
            self._finished(message.id).set_result(message.answer)
        else:
            error = getattr(errors, message.error, errors.EngineError)
            self._finished(message.id).set_exception(error(message.text))

    def _finished(self, number: int) -> futures.Future[Any]:
        self._recent_output.clear()  # the engine has survived whatever it said so far
        with self._bookkeeping:
            call = self._calls.pop(number)
            if self._retired:
                self.retire()
        return call.future

    def _read_log(self) -> None:
        with self.popen.stderr as lines:
            for line in lines:
                self._note(line)

    def _note(self, line: bytes) -> None:
        text = line.decode(errors="replace").rstrip()
        self._recent_output.append(text)
        log(text)


class Engine:
    """Starts its process on first use, and again after that has ended or has lost the GPU."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._gpu_failures = 0
        self._starting = threading.RLock()

    @property
    def pid(self) -> int | None:
        process = self._process
        running = process and not process.ended and process.popen.poll() is None
        return process.popen.pid if process and running else None

    def start(self) -> _Process:
        """Returns at once, so call it early to hide the engine's imports behind other work."""
        with self._starting:
            if self._process and self._process.gpu_lost:
                self._process.retire()
                self._process = None
                self._gpu_failures += 1
            if self._process is None or self.pid is None:
                self._process = _Process(use_gpu=self._gpu_failures < _MOST_GPU_FAILURES)
            return self._process

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        with self._starting:  # or another thread might retire the process in between
            return self.start().submit(request)

    def call(self, request: Request[Answer], feedback: QgsFeedback | None = None) -> Answer:
        return Work(self, reporter_for(feedback)).call(request)

    def stop(self) -> None:
        with self._starting:
            process, self._process = self._process, None
            self._gpu_failures = 0
        if process is not None:
            process.end(errors.EngineError("The engine was stopped; run again to restart it."))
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
            futures.wait([call.future], timeout=_SAVING_SECONDS)
    finally:
        engine.stop()
