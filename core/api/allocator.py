"""How much freed memory the C library keeps."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_KEPT_BYTES, _LARGEST_KEPT_ARRAY = 96 << 20, 32 << 20


def keep_freed_memory() -> None:
    """Only for processes that are RoofPin's own.

    By default glibc returns each large array to the system, and pays page faults for more.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_ARRAY)
        mallopt(_M_ARENA_MAX, 1)  # or each thread keeps as much again, which no other can use


def return_freed_memory() -> None:
    """Give the system what was kept, and the gaps between what is still in use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
