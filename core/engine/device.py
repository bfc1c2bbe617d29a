"""Choosing where torch computes."""

import functools
import logging

import torch

CPU = torch.device("cpu")


@functools.cache
def best_device() -> torch.device:
    """CUDA if it can really compute: a driver may be present and still too old for this build."""
    if not torch.cuda.is_available():
        return CPU
    try:
        probe = torch.ones(1, 1, 8, 8, device="cuda")
        torch.fft.rfft2(torch.conv2d(probe, probe[..., :3, :3])).abs().sum().item()
    except RuntimeError:
        logging.exception("CUDA is present but does not work, so the CPU is used.")
        return CPU
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    return f"CUDA ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "CPU"


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor multiplies it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def is_out_of_memory(error: BaseException) -> bool:
    # torch's CPU allocator and OpenCV raise their general errors, told apart only by the text.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        phrase in str(error) for phrase in ("DefaultCPUAllocator", "Insufficient memory")
    )
