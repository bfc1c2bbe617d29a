"""The engine's main loop."""

import functools
import logging
import os
import sys
import threading
from concurrent.futures import Future
from typing import IO, Any

from ..api import wire
from ..api.engine import Ask, Cancel, Done, Failed, GpuLost, Notice, Progress, Started
from ..api.errors import EngineError, RoofPinError
from ..api.memory import naming_lack_of_memory
from ..pipeline.work import Call
from .threads import ThreadRunner


class Server:
    def __init__(self, answers: IO[bytes]) -> None:
        self._answers = answers
        self._writing = threading.Lock()
        self._send(Started(_memory_limit()))
        # Only now: on a first run this takes longer than the client waits for `Started`.
        import torch

        from .device import GPU

        self._gpu = GPU
        self._runner = ThreadRunner(torch.get_num_threads())
        self._runner.own_process()
        self._calls: dict[int, Call[Any]] = {}

    def receive(self, message: Ask | Cancel) -> None:
        if isinstance(message, Ask):
            call = self._calls[message.id] = self._runner.submit(
                message.request,
                lambda fraction, text: self._send(Progress(message.id, fraction, text)),
                lambda text: self._send(Notice(message.id, text)),
            )
            call.future.add_done_callback(functools.partial(self._answer, message))
        elif running := self._calls.get(message.id):
            running.cancel()

    def _answer(self, ask: Ask, outcome: Future[Any]) -> None:
        if self._gpu.lost:
            self._send(GpuLost())
        try:
            with naming_lack_of_memory():
                self._send(Done(ask.id, outcome.result()))
        except RoofPinError as error:
            self._send(Failed(ask.id, type(error).__name__, str(error)))
        except Exception as error:
            logging.exception("%s failed", type(ask.request).__name__)
            cause = str(error).partition("\n")[0] or type(error).__name__
            text = f"The engine failed ({cause}); the RoofPin log has the details."
            self._send(Failed(ask.id, EngineError.__name__, text))
        finally:
            del self._calls[ask.id]

    def _send(self, message: object) -> None:
        with self._writing:
            wire.write(self._answers, message)


def _memory_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
    return min(limits - {resource.RLIM_INFINITY}, default=None)


def serve_standard_streams() -> None:
    """Serve until standard input closes, which is also how the engine learns that QGIS has gone."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Libraries that read or print must not touch the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server(answers)
    # `_exit` does not wait for work that nobody will collect.
    try:
        while True:
            server.receive(wire.read(requests))
    except EOFError:
        os._exit(0)
    except Exception:
        logging.exception("A request could not be taken")
        os._exit(1)
