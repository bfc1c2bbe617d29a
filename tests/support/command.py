"""The `roofpin` command, and a Dask cluster of real processes for it."""

import contextlib
import json
import subprocess
import sys
import time

from distributed import Client

COMMAND = [sys.executable, "-m", "roofpin"]


def command(*arguments, **options):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class Cluster:
    """A scheduler on loopback, and workers without a nanny, so that a killed one stays dead."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self.workers = folder, stack, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def fill_up(self, count=2):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, "--nthreads=1", "--no-nanny"))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count)

    def wait_until_idle(self):
        with Client(self.address, set_as_default=False) as client:
            wait_for(lambda: not any(client.run(_busy).values()))

    def _start(self, role, *arguments):
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *local]
        process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


def _busy(dask_worker):
    return len(dask_worker.active_threads)


@contextlib.contextmanager
def running_cluster(folder):
    with contextlib.ExitStack() as stack:
        yield Cluster(folder, stack)
