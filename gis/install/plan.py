"""What is to be installed, from where, and how large it is."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess  # nosec B404
import sys
from dataclasses import dataclass
from pathlib import Path

from ...core.api.errors import InputError
from ..interpreter import start_program
from ..settings import PLUGIN_ROOT

PYPI = "https://pypi.org/simple"
LOCK = PLUGIN_ROOT / "constraints-engine.txt"
# Gigabytes to download, and on disk, for PyTorch without and with CUDA.
_SIZES = {False: (0.4, 1.5), True: (4.3, 8)}
_TURING = 7.5  # the compute capability of the GTX 16 and RTX 20 series
_DRIVER_SECONDS = 10


def has_nvidia_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None


def _compute_capabilities() -> list[float]:
    """Of each NVIDIA GPU, as far as the driver tells."""
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    untold = contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired)
    with untold, start_program(command, {}, **streams) as query:
        try:
            return [float(word) for word in query.communicate(timeout=_DRIVER_SECONDS)[0].split()]
        finally:
            query.kill()
    return []


@dataclass(frozen=True)
class InstallPlan:
    """
    Attributes:
        packages: a package index or a folder of wheels; then nothing comes from anywhere else.
        modules: those that must import before the environment is used.
    """

    cuda: bool
    packages: str = ""
    requirements: Path = PLUGIN_ROOT / "requirements-engine.txt"
    modules: tuple[str, ...] = ("torch", "torchvision", "cv2", "scipy", "shapely", "transformers")

    @property
    def source(self) -> str | Path:
        if not self.packages or self.packages.startswith(("https://", "http://")):
            return self.packages or PYPI
        if not Path(self.packages).is_dir():
            raise InputError(
                f"{self.packages} is not a folder; give a folder of wheels or an index's address."
            )
        return Path(self.packages).resolve()

    @property
    def python(self) -> str:
        """The versions that will do. Wheels in a folder were fetched for one of them."""
        source = self.source
        names = [wheel.name for wheel in source.glob("torch-*")] if isinstance(source, Path) else []
        tag = re.search(r"-cp3(\d+)-", " ".join(names))
        return f"3.{tag[1]}" if tag else ">=3.11,<3.14"

    def torch_backend(self) -> str:
        """Which of pytorch.org's builds of the locked version has the kernels for this computer."""
        if not self.cuda or sys.platform == "darwin":
            return "cpu"
        return "cu126" if max(_compute_capabilities(), default=_TURING) < _TURING else "cu128"

    @property
    def gigabytes_on_disk(self) -> float:
        return _SIZES[self.cuda][1]

    def describe_size(self) -> str:
        download, disk = _SIZES[self.cuda]
        build = "CUDA" if self.cuda else "CPU"
        text = f"The {build} build: about {download:g} GB to download and {disk:g} GB on disk."
        if self.packages:
            return (
                f"Up to {_SIZES[True][1]:g} GB on disk, with the PyTorch that these packages hold."
            )
        if sys.platform == "linux" and not self.cuda:
            text += f" If pytorch.org is blocked, PyPI's build of {_SIZES[True][0]:g} GB is taken."
        return text
