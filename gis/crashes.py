"""Telling why the engine's Python ended, from what it printed and how it exited."""

from __future__ import annotations

import re

from ..core.api.errors import EngineError, OutOfMemoryError
from ..core.api.memory import tells_of_no_memory

# torch's own hint, and its errors for a runtime that is missing or too old.
_NO_VISUAL_CPP = re.compile(r"Visual C\+\+ Redistributable|WinError (126|1114)]")
_NO_PACKAGE = re.compile(r"^(ModuleNotFoundError|ImportError).*", re.MULTILINE)
_KILLED = (-9, 137)  # by SIGKILL: the engine itself, or under a script that started it
_WINDOWS_NO_MEMORY = (0xC0000017, 0xC000012D)  # STATUS_NO_MEMORY, STATUS_COMMITMENT_LIMIT


def fault_of_the_system(output: str, exit_code: int) -> EngineError | None:
    """What no other packages would cure."""
    if exit_code in _WINDOWS_NO_MEMORY or tells_of_no_memory(output):
        return OutOfMemoryError()
    if _NO_VISUAL_CPP.search(output):
        return EngineError(
            "PyTorch cannot load its libraries; install the current Microsoft Visual C++ "
            "Redistributable from https://aka.ms/vs/17/release/vc_redist.x64.exe."
        )
    return None


def why_the_engine_stopped(output: str, exit_code: int, memory_limit: int | None) -> EngineError:
    if fault := fault_of_the_system(output, exit_code):
        return fault
    if exit_code == 1 and (missing := _NO_PACKAGE.search(output)):
        return EngineError(
            f"The engine's Python lacks a package ({missing[0]}); "
            "install the engine from Plugins > RoofPin > Engine."
        )
    if memory_limit:  # at which libraries often crash without a word
        return EngineError(
            "The engine stopped unexpectedly, probably because it ran out of memory; "
            f"raise its limit of {memory_limit >> 20} MB."
        )
    if exit_code in _KILLED:
        cause = "it was killed, which the system does when memory runs out"
    elif exit_code in (1, 2) and output.strip():  # Python's exits, which end with their reason
        cause = output.strip().splitlines()[-1].rstrip(".")
    else:
        cause = f"exit code {exit_code}"
    return EngineError(f"The engine stopped unexpectedly ({cause}); run again to restart it.")
