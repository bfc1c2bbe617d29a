"""The state of the installation, for the status page and for bug reports."""

from __future__ import annotations

import configparser
import platform
from pathlib import Path

import numpy as np
from osgeo import gdal
from qgis.core import Qgis
from qgis.PyQt.QtCore import QT_VERSION_STR

from ...core.api.engine import Description
from ..settings import PLUGIN_ROOT


def engine_facts(description: Description) -> dict[str, str]:
    packages = ", ".join(f"{name} {version}" for name, version in description.packages.items())
    return {"Interpreter": description.python, "Device": description.device, "Packages": packages}


def diagnostics(facts: dict[str, str]) -> str:
    """`facts` and those of QGIS, as text to pass on: the user's home folder is left out."""
    metadata = configparser.ConfigParser()
    metadata.read(PLUGIN_ROOT / "metadata.txt", encoding="utf-8")
    host = {
        "RoofPin": metadata["general"]["version"],
        "System": platform.platform(),
        "QGIS": f"{Qgis.version()}, Qt {QT_VERSION_STR}, GDAL {gdal.__version__}",
        "QGIS's Python": f"{platform.python_version()}, NumPy {np.__version__}",
    }
    text = "\n".join(f"{name}: {value}" for name, value in {**host, **facts}.items())
    return text.replace(str(Path.home()), "~")
