"""The engine's main loop."""

import contextlib
import functools
import gc
import importlib
import logging
import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import IO, Any

import torch

from ..api import wire
from ..api.engine import Ask, Cancel, Done, Failed, Progress
from ..api.errors import EngineError, RoofPinError
from .job import Job, run_within_memory

_MOST_PARALLEL_REQUESTS = 8


@functools.cache
def _service(name: str) -> ModuleType:
    module = importlib.import_module(f"..{name}", __package__)
    gc.freeze()  # or every collection walks the libraries' millions of objects
    return module


class Server:
    def __init__(self, answers: IO[bytes]) -> None:
        self._answers = answers
        self._writing = threading.Lock()
        self._importing = threading.Lock()
        self._cores = torch.get_num_threads()
        self._parallel = ThreadPoolExecutor(min(self._cores, _MOST_PARALLEL_REQUESTS))
        self._queues: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self._cancellations: dict[int, threading.Event] = {}

    def receive(self, message: Ask | Cancel) -> None:
        if isinstance(message, Ask):
            request = message.request
            self._cancellations[message.id] = threading.Event()
            queue = self._parallel if request.parallel else self._queues[request.service]
            queue.submit(self._answer, message)
        elif cancellation := self._cancellations.get(message.id):
            cancellation.set()

    def _answer(self, ask: Ask) -> None:
        try:
            self._send(Done(ask.id, self._run(ask)))
        except RoofPinError as error:
            self._send(Failed(ask.id, type(error).__name__, str(error)))
        except Exception as error:
            logging.exception("%s failed", type(ask.request).__name__)
            text = f"The engine failed ({error}); the RoofPin log has the details."
            self._send(Failed(ask.id, EngineError.__name__, text))
        finally:
            del self._cancellations[ask.id]

    def _run(self, ask: Ask) -> Any:
        request = ask.request
        with self._importing:
            service = _service(request.service)
        # The count is per thread, once that thread has asked for it.
        cores = 1 if request.parallel else self._cores
        if torch.get_num_threads() != cores:
            torch.set_num_threads(cores)
        job = Job(
            cancelled=self._cancellations[ask.id],
            report=lambda fraction, text: self._send(Progress(ask.id, fraction, text)),
        )
        return run_within_memory(functools.partial(service.HANDLERS[type(request)], request), job)

    def _send(self, message: Progress | Done | Failed) -> None:
        with self._writing:
            wire.write(self._answers, message)


def serve_standard_streams() -> None:
    """Serve until standard input closes, which is also how the engine learns that QGIS has gone."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Libraries that read or print must not touch the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server(answers)
    with contextlib.suppress(EOFError):
        while True:
            server.receive(wire.read(requests))
    os._exit(0)  # without waiting for work that nobody will collect
