"""What is to be installed, from where, and how large it is."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ...core.api.errors import InputError
from ..settings import PLUGIN_ROOT

PYPI = "https://pypi.org/simple"
# Gigabytes to download, and on disk, for PyTorch without and with CUDA.
_SIZES = {False: (0.4, 1.5), True: (3.4, 6.5)}


def has_nvidia_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None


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
