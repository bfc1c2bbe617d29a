"""The surroundings of any task on a worker."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from concurrent import futures

import pyarrow as pa

from ...api.allocator import return_freed_memory
from ...api.engine import Answer, Request
from ...api.memory import naming_lack_of_memory
from ...engine.threads import ThreadRunner
from ...pipeline.imagery import Imagery
from ...pipeline.work import Call, Reporter, Work
from ..rasters import open_raster


@contextlib.contextmanager
def on_worker(raster: str, reporter: Reporter | None = None) -> Iterator[tuple[Imagery, Work]]:
    with naming_lack_of_memory(), open_raster(raster) as imagery:
        yield imagery, Work(OneThread(), reporter or Reporter())


class Warnings(Reporter):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def warn(self, text: str) -> None:
        self.texts.append(text)


class OneThread:
    """Answers each request before it returns, since Dask has counted on one core for the task."""

    def __init__(self) -> None:
        self._runner = _runner_of_thread(threading.get_ident())
        self._stage: type | None = None

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        if type(request) is not self._stage:  # or the peaks of all stages would add up
            self._stage = type(request)
            pa.default_memory_pool().release_unused()
            return_freed_memory()
        call = self._runner.submit(request)
        futures.wait([call.future])
        return call


@functools.cache
def _runner_of_thread(thread: int) -> ThreadRunner:
    runner = ThreadRunner(1)
    runner.own_process()
    return runner
