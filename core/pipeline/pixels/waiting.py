"""Reads that can be given up on. Nothing interrupts GDAL while it waits for a server."""

from __future__ import annotations

import queue
import threading
import weakref
from concurrent import futures
from typing import Callable, TypeVar

from ...api.errors import CancelledError
from ..work import Reporter

Answer = TypeVar("Answer")
POLL_SECONDS = 0.05
# GDAL's options that end a transfer which has stood still for a minute; it has no limit of its own.
PATIENCE = {"GDAL_HTTP_LOW_SPEED_LIMIT": "1", "GDAL_HTTP_LOW_SPEED_TIME": "60"}


class ReadingThread:
    """Runs calls in order. Unlike an executor's thread, it does not keep Python from exiting."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._is_stalled = False
        threading.Thread(target=_serve, args=(self._calls,), daemon=True).start()
        weakref.finalize(self, self._calls.put, None)

    def call(self, function: Callable[[], Answer], reporter: Reporter) -> Answer:
        """After a cancellation the function runs on, and its answer is dropped."""
        future = self._submit(function)
        try:
            while not futures.wait([future], POLL_SECONDS).done:
                if reporter.is_cancelled():
                    raise CancelledError("Cancelled.")
        finally:
            self._is_stalled = not future.done()
            future.cancel()
        return future.result()

    def finish(self, function: Callable[[], object]) -> None:
        """Run a last call, and wait for it unless it stands behind one that was given up on."""
        future = self._submit(function)
        if not self._is_stalled:
            future.result()

    def _submit(self, function: Callable[[], Answer]) -> futures.Future[Answer]:
        future: futures.Future[Answer] = futures.Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

        self._calls.put(run)
        return future


def _serve(calls: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while call := calls.get():
        call()
        del call  # which would keep its file open until the next one comes
