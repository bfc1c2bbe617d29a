"""Time and peak memory of programs and their children."""

import contextlib
import subprocess
import threading
import time
from dataclasses import dataclass

import psutil


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0


@contextlib.contextmanager
def cost_of(pid=None):
    """Yields a Cost that is filled in when the block ends. Memory is resident, summed over the
    process and its children; of this process, which holds the benchmark too, only the growth."""
    cost, process, ended = Cost(), psutil.Process(pid), threading.Event()
    before = 0 if pid else process.memory_info().rss

    def watch():
        while not ended.wait(0.1):
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                total = sum(member.memory_info().rss for member in family)
                cost.megabytes = max(cost.megabytes, (total - before) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    yield cost
    cost.seconds = time.perf_counter() - started
    ended.set()


def qgis_process(algorithm, **parameters):
    """The cost of a cold `qgis_process run`, engine included."""
    values = [f"{name}={value}" for name, value in parameters.items()]
    return cost_of_command(["qgis_process", "run", f"roofpin:{algorithm}", "--", *values])


def cost_of_command(command):
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child,
        cost_of(child.pid) as cost,
    ):
        _, errors = child.communicate()
    assert child.returncode == 0, errors.decode()
    return cost
