"""Answering requests on threads of this process, for the engine and for the library alike."""

import functools
import gc
import importlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

from ..api.allocator import keep_freed_memory
from ..api.engine import Answer, Progress, Request
from ..api.memory import naming_lack_of_memory
from ..pipeline.work import Call

_MOST_PARALLEL_REQUESTS = 8
Report = Callable[[float, str], None]
Warn = Callable[[str], None]


class ThreadRunner:
    """Libraries are imported by the first request that needs them, so its caller can work on.

    `cores` is how many to use; by default, as many as torch would.
    """

    def __init__(self, cores: int | None = None) -> None:
        self._cores, self._owns_process = cores, False
        self._parallel = ThreadPoolExecutor(
            min(cores or os.cpu_count() or 1, _MOST_PARALLEL_REQUESTS)
        )
        self._queues: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self._services: dict[str, ModuleType] = {}
        self._importing = threading.Lock()

    def own_process(self) -> None:
        """Tune the allocator, the garbage collector and OpenCV, which a library has no right to."""
        self._owns_process = True
        keep_freed_memory()
        # Requests already share the cores out, and OpenCV's idle threads would spin on them.
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

    def submit(
        self, request: Request[Answer], report: Report | None = None, warn: Warn | None = None
    ) -> Call[Answer]:
        """Progress goes to `report` and notices to `warn`; without them, to the call."""

        def keep(fraction: float, text: str) -> None:
            call.progress = Progress(0, fraction, text)

        cancelled = threading.Event()
        call: Call[Answer] = Call(cancelled.set)
        queue = self._parallel if request.parallel else self._queues[request.service]
        call.future = queue.submit(
            self._answer, request, cancelled, report or keep, warn or call.notices.append
        )
        return call

    @naming_lack_of_memory()
    def _answer(
        self, request: Request[Any], cancelled: threading.Event, report: Report, warn: Warn
    ) -> Any:
        handler = self._service(request.service).HANDLERS[type(request)]
        from .job import ALL_CORES, Job, run_within_memory, use_cores  # it imports torch

        use_cores(1 if request.parallel else self._cores or ALL_CORES)
        job = Job(cancelled=cancelled, report=report, warn=warn)
        return run_within_memory(functools.partial(handler, request), job)

    def _service(self, name: str) -> ModuleType:
        with self._importing:
            if name not in self._services:
                self._services[name] = importlib.import_module(f"..{name}", __package__)
                if self._owns_process:
                    gc.freeze()  # or every collection walks the libraries' millions of objects
            return self._services[name]
