"""What happens when memory runs out or the GPU fails, with CUDA's own errors raised by hand."""

import errno
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from roofpin.core.api.errors import InputError, OutOfMemoryError
from roofpin.core.api.memory import is_out_of_memory
from roofpin.core.engine import device
from roofpin.core.engine.device import CPU, CUDA, GPU, best_device
from roofpin.core.engine.job import Job, run_within_memory


@pytest.fixture(autouse=True)
def _unprobed_gpu(monkeypatch):
    for name, value in vars(device.Gpu()).items():
        monkeypatch.setattr(GPU, name, value)


def run_failing_on_cuda(error):
    """The device and batch of each attempt, and the warnings."""
    attempts, warnings = [], []

    def work(job):
        attempts.append((job.device.type, job.batch_size(64)))
        if job.device == CUDA:
            raise error
        return "done"

    assert run_within_memory(work, Job(CUDA, warn=warnings.append)) == "done"
    return attempts, warnings


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously"),
        RuntimeError("cuFFT error: CUFFT_ALLOC_FAILED"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("cusolver error: CUSOLVER_STATUS_ALLOC_FAILED"),
    ],
)
def test_a_full_gpu_is_retried_smaller_and_then_on_the_cpu_with_a_warning(error):
    attempts, (warning,) = run_failing_on_cuda(error)
    assert attempts == [("cuda", 64), ("cuda", 8), ("cpu", 8)]
    assert warning.startswith("The GPU ran out of memory, so the CPU does the work")
    assert not GPU.lost


@pytest.mark.parametrize(
    "text",
    [
        "CUDA error: an illegal memory access was encountered",
        "CUDA error: no kernel image is available for execution on the device",
        "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
        "cuFFT error: CUFFT_INTERNAL_ERROR",
    ],
)
def test_the_cpu_takes_over_from_a_gpu_that_fails(text):
    attempts, warnings = run_failing_on_cuda(RuntimeError(f"{text}\nFor debugging consider"))
    assert attempts == [("cuda", 64), ("cpu", 64)]
    assert warnings == [f"The GPU failed ({text}), so the CPU does the work."]
    assert GPU.lost
    assert best_device() == CPU


def test_other_errors_are_not_retried():
    with pytest.raises(RuntimeError, match="shapes"):
        run_failing_on_cuda(RuntimeError("mat1 and mat2 shapes cannot be multiplied"))


def blame_the_file():
    try:
        torch.empty(2**50)
    except RuntimeError as error:
        raise InputError("model.pth is cut short.") from error


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: bytes(2**50),
        lambda: np.empty(2**50),
        lambda: torch.empty(2**50),
        lambda: cv2.resize(np.zeros((2, 2)), (2**24, 2**24)),
        blame_the_file,
    ],
)
def test_each_librarys_lack_of_memory_is_called_that(allocate):
    with pytest.raises(OutOfMemoryError, match="ran out of memory"):
        run_within_memory(lambda job: allocate(), Job(CPU))


def test_nothing_else_is():
    assert is_out_of_memory(OSError(errno.ENOMEM, "Speicher kann nicht zugeteilt werden"))
    assert not is_out_of_memory(FileNotFoundError(errno.ENOENT, "No such file", "out of memory"))
    assert not is_out_of_memory(InputError("Out of memory.tif has no CRS."))
    assert not is_out_of_memory(ImportError("cannot allocate memory in static TLS block"))


def warnings_of_a_request():
    warnings = []
    run_within_memory(lambda job: None, Job(warn=warnings.append))
    return warnings


def test_a_card_without_kernels_is_named(monkeypatch):
    def exercise(_):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_exercise", exercise)
    (warning,) = warnings_of_a_request()
    assert "does not work with this build of PyTorch (CUDA error: no kernel image" in warning
    assert not GPU.lost  # a new engine would do no better


@pytest.mark.parametrize(
    ("build", "driver", "count"), [("12.8", "smi", 1), ("12.8", None, 0), (None, "smi", 0)]
)
def test_a_driver_that_is_too_old_is_named_but_a_computer_without_a_gpu_hears_nothing(
    monkeypatch, build, driver, count
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    assert ["update the NVIDIA driver" in text for text in warnings_of_a_request()] == count * [
        True
    ]


def test_linalg_is_first_called_by_one_thread_alone(monkeypatch):
    loads, loaded = [], []

    def eigh(_):
        if not loaded:
            loads.append("the library")
            time.sleep(0.1)
            loaded.append(True)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.linalg, "eigh", eigh)
    monkeypatch.setattr(device, "CUDA", CPU)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: torch.linalg.eigh(Job()), range(4)))
    assert loads == ["the library"]
