"""Recognising that memory has run out, which every library says in words of its own."""

from __future__ import annotations

import contextlib
import errno
import re
from collections.abc import Iterator

from .errors import OutOfMemoryError, RoofPinError

_WORDS = re.compile(
    "|".join(
        [
            "MemoryError",  # Python, NumPy, torch on CUDA
            "out of memory",  # CUDA, GDAL, SQLite
            "_ALLOC(ATION)?_FAILED",  # cuBLAS, cuDNN, cuFFT, cuSOLVER
            "DefaultCPUAllocator",  # torch
            "insufficient memory",  # OpenCV
            "bad[_ ]alloc",  # C++
            "memory allocation .*failed",  # OpenBLAS, Rust
            "cannot allocate memory(?! in static TLS)",  # the C library
            "failed to map segment",  # no room for a library
            "can't start new thread|thread.creat.* failed",  # no room for a stack
            "paging file is too small|not enough memory|WinError (8|1455)]",  # Windows
        ]
    ),
    re.IGNORECASE,
)
_WINDOWS_CODES = (8, 14, 1455)


def tells_of_no_memory(output: str) -> bool:
    return _WORDS.search(output) is not None


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also where `error` blames something else, such as a file, but was raised from the lack."""
    if error is None:
        return False
    if isinstance(error, OSError) and error.errno:
        found = error.errno == errno.ENOMEM or getattr(error, "winerror", 0) in _WINDOWS_CODES
    else:
        # Our own messages quote the user's names, which may say anything.
        found = not isinstance(error, RoofPinError) and tells_of_no_memory(
            f"{type(error).__name__}: {error}"
        )
    return found or isinstance(error, OutOfMemoryError) or is_out_of_memory(error.__cause__)


@contextlib.contextmanager
def naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise OutOfMemoryError from error
        raise
