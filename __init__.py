"""RoofPin. The engine process imports this package too, so QGIS is imported only on request."""

from typing import Any


def classFactory(iface: Any) -> object:
    from .plugin import RoofPinPlugin

    return RoofPinPlugin(iface)
