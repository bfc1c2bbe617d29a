"""RoofPin: `align` moves building footprints onto their roofs, `find_missing` proposes the roofs
that they lack, and `locate` outlines on the imagery what is clicked in a photo.

This is both a QGIS plugin and a library, and neither can count on the other's packages. So
everything is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .core.api.errors import InputError, RoofPinError

if TYPE_CHECKING:
    from .core.standalone.align import align, align_to_file
    from .core.standalone.find import find_missing, find_missing_to_file
    from .core.standalone.locate import locate, locate_to_file
    from .core.standalone.place import place_photos, place_photos_to_file

__all__ = [
    "InputError",
    "RoofPinError",
    "align",
    "align_to_file",
    "find_missing",
    "find_missing_to_file",
    "locate",
    "locate_to_file",
    "place_photos",
    "place_photos_to_file",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    tool = name.partition("_")[0]
    return getattr(importlib.import_module(f".core.standalone.{tool}", __name__), name)


def classFactory(iface: Any) -> object:
    """What QGIS calls."""
    from .plugin import RoofPinPlugin

    return RoofPinPlugin(iface)
