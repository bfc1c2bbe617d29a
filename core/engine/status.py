"""The engine's account of itself."""

import platform
import sys
from importlib import metadata

from ..api.engine import Describe, Description
from .device import device_name
from .job import Job

_PACKAGES = ("torch", "torchvision", "numpy", "scipy", "shapely", "transformers")


def describe(request: Describe, job: Job) -> Description:
    return Description(
        python=f"{sys.executable} ({platform.python_version()})",
        device=device_name(job.device),
        packages={name: metadata.version(name) for name in _PACKAGES},
    )


HANDLERS = {Describe: describe}
