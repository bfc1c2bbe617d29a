"""Write the versions that the installer installs, and check that every system has their wheels.

Run by `make lock`. Versions that are already locked stay, unless it is given `--upgrade`.
"""

from __future__ import annotations

import itertools
import os
import subprocess
import sys

from .environment import ROOT

LOCK = ROOT / "constraints-engine.txt"
_HEADER = "# The versions that the installer installs. Written by `make lock`.\n"
_HELD_BACK = """
torch==2.10.0  # gis/install/plan.py names builds of this version
opencv-python-headless>=5; sys_platform != 'darwin'
opencv-python-headless<4.11; sys_platform == 'darwin'  # later wheels need macOS 13
"""
_PYTHONS = ("3.11", "3.12", "3.13")
_SYSTEMS = (
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
)


def is_of_one_build(pin: str) -> bool:
    """Each build of torch pins its own CUDA libraries, so the lock leaves them out."""
    return pin.startswith(("nvidia-", "cuda-", "triton="))


def resolve(constraints: str, *options: str) -> str:
    command = ["uv", "pip", "compile", str(ROOT / "requirements-engine.txt"), "--constraints", "-"]
    command += ["--only-binary", ":all:", "--no-header", "--no-annotate", "--quiet", *options]
    variables = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "12.0"}
    return subprocess.check_output(command, input=constraints, text=True, env=variables)


def main() -> None:
    everywhere = ["--universal", "--fork-strategy", "fewest", "--python-version", _PYTHONS[0]]
    resolve(_HELD_BACK, *everywhere, "--output-file", str(LOCK), *sys.argv[1:])
    pins = LOCK.read_text().splitlines(keepends=True)
    lock = _HEADER + "".join(pin for pin in pins if not is_of_one_build(pin))
    LOCK.write_text(lock)
    for system, python in itertools.product(_SYSTEMS, _PYTHONS):
        resolve(lock, "--python-platform", system, "--python-version", python)
        print(f"{system}, Python {python}: every package has a wheel")


if __name__ == "__main__":
    main()
