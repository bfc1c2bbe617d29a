"""Choosing where torch computes, and giving up a GPU that has failed."""

import logging
import os
import re
import shutil
import threading

import torch

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
_CUDA_FAULT = re.compile(r"(CUDA|CUDA driver|cuDNN|cuFFT) error|CU(BLAS|DNN|SOLVER)_STATUS_")


class Gpu:
    """This process's GPU.

    Attributes:
        notice: why the CPU works in its place; empty if it works, or if there is none.
        lost: it worked and then failed. CUDA recovers from that only in a new process.
    """

    def __init__(self) -> None:
        self.notice, self.lost = "", False
        self._works: bool | None = None
        self._probing = threading.Lock()

    def works(self) -> bool:
        with self._probing:
            if self._works is None:
                self._works = self._probe()
            return self._works

    def give_up(self, error: Exception) -> None:
        self._works, self.lost = False, True
        self._explain("The GPU failed", error)

    def _probe(self) -> bool:
        if not torch.cuda.is_available():
            hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
            if torch.version.cuda and shutil.which("nvidia-smi") and not hidden:
                self.notice = (
                    "PyTorch finds no GPU that it can use, so the CPU does the work; "
                    "update the NVIDIA driver."
                )
            return False
        try:
            _exercise(CUDA)
        except Exception as error:
            self._explain("The GPU does not work with this build of PyTorch", error)
            return False
        return True

    def _explain(self, problem: str, error: Exception) -> None:
        logging.error(problem, exc_info=error)
        cause = str(error).partition("\n")[0]
        self.notice = f"{problem} ({cause}), so the CPU does the work."


GPU = Gpu()


def _exercise(device: torch.device) -> None:
    """A driver may be too old for this build, or the build may lack the card's kernels."""
    ones = torch.ones(1, 1, 8, 8, device=device)
    torch.fft.rfft2(torch.conv2d(ones, ones[..., :3, :3])).abs().sum().item()
    # The first call of `linalg` loads its library, and fails if two threads make it at once.
    torch.linalg.eigh(ones)


def best_device() -> torch.device:
    return CUDA if GPU.works() else CPU


def is_cuda_fault(error: BaseException | None) -> bool:
    if error is None:
        return False
    found = isinstance(error, RuntimeError) and _CUDA_FAULT.search(str(error)) is not None
    return found or is_cuda_fault(error.__cause__)


def device_name(device: torch.device) -> str:
    return f"CUDA ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "CPU"


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor multiplies it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
