"""What a running request knows of its surroundings."""

import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import torch

from ..api.errors import CancelledError, OutOfMemoryError
from ..api.memory import is_out_of_memory
from .device import CPU, GPU, best_device, is_cuda_fault

Result = TypeVar("Result")
ALL_CORES = torch.get_num_threads()  # before any thread has changed its count
_GPU_IS_FULL = "The GPU ran out of memory, so the CPU does the work, which takes longer."


@dataclass(frozen=True)
class Job:
    """`Job()` serves for calling the engine's functions directly."""

    device: torch.device = field(default_factory=best_device)
    cancelled: threading.Event = field(default_factory=threading.Event)
    report: Callable[[float, str], None] = lambda fraction, text: None
    warn: Callable[[str], None] = logging.warning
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
    """When memory runs out, try again in smaller batches, and then on the CPU.

    The CPU also takes over from a GPU that fails. The job is warned whenever it does.
    """
    while True:
        job.check()
        if job.device == CPU and GPU.notice:
            job.warn(GPU.notice)
        try:
            return work(job)
        except Exception as error:
            job = _after(error, job)
        # Out here, where the error's traceback no longer holds the tensors.
        with contextlib.suppress(RuntimeError):  # from a GPU that has failed
            torch.cuda.empty_cache()


def _after(error: Exception, job: Job) -> Job:
    """The next attempt, if one could do better."""
    if is_out_of_memory(error):
        if not job.frugal:
            return replace(job, frugal=True)
        if job.device == CPU:
            raise OutOfMemoryError from error
        job.warn(_GPU_IS_FULL)
    elif job.device != CPU and is_cuda_fault(error):
        GPU.give_up(error)
    else:
        raise error
    return replace(job, device=CPU)
