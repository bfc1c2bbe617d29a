"""What a running request knows of its surroundings."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import torch

from ..api.errors import CancelledError, EngineError
from .device import CPU, best_device, is_out_of_memory

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """`Job()` serves for calling the engine's functions directly."""

    device: torch.device = field(default_factory=best_device)
    cancelled: threading.Event = field(default_factory=threading.Event)
    report: Callable[[float, str], None] = lambda fraction, text: None
    frugal: bool = False

    def check(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError("Cancelled.")

    def progress(self, fraction: float, text: str = "") -> None:
        """Report the share done, from 0 to 1, and stop here if the request was cancelled."""
        self.check()
        self.report(fraction, text)

    def batch_size(self, usual: int) -> int:
        return max(1, usual // 8 if self.frugal else usual)


def use_cores(cores: int) -> None:
    """The count is the calling thread's own, once that thread has asked for it."""
    if torch.get_num_threads() != cores:
        torch.set_num_threads(cores)


def run_within_memory(work: Callable[[Job], Result], job: Job) -> Result:
    """When memory runs out, try again in smaller batches, and then on the CPU."""
    attempts = [job, replace(job, frugal=True)]
    if job.device != CPU:
        attempts.append(replace(job, device=CPU, frugal=True))
    for attempt in attempts:
        attempt.check()
        try:
            return work(attempt)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        torch.cuda.empty_cache()
    raise EngineError("The engine ran out of memory; close other programs or try a smaller area.")
