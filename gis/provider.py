"""The `roofpin` Processing provider."""

from __future__ import annotations

import importlib
import pkgutil

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import algorithms
from .algorithms.base import Algorithm
from .output.layer_file import available_formats
from .settings import PLUGIN_ROOT


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "roofpin"

    def name(self) -> str:
        return "RoofPin"

    def icon(self) -> QIcon:
        return QIcon(str(PLUGIN_ROOT / "resources" / "icons" / "roofpin.svg"))

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [suffix[1:] for form in available_formats() for suffix in form.suffixes]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def loadAlgorithms(self) -> None:
        for module in pkgutil.iter_modules(algorithms.__path__):
            importlib.import_module(f"{algorithms.__name__}.{module.name}")
        for algorithm in Algorithm.__subclasses__():
            self.addAlgorithm(algorithm())
