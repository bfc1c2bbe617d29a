"""Tuning the C library's allocator, in processes that are RoofPin's own."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES, _LARGEST_KEPT_ARRAY = 160 << 20, 32 << 20


def keep_freed_memory() -> None:
    """By default glibc returns each large array to the system, and pays page faults for more."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_ARRAY)


def return_freed_memory() -> None:
    """What one thread has freed is of no use to the others, until glibc is told to let it go."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
