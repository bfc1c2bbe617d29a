"""A plain picture standing in for imagery, where there is no QGIS to read windows of it.

Its CRS is its own pixels, with x to the right and y up from the top-left corner.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..api.imagery import Patch
from ..api.locate import Bounds
from ..vision.pictures import translation, warp


def as_patch(rgb: NDArray[np.uint8], resolution: float) -> Patch:
    pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)
    return Patch(pixels, (0.0, 0.0), (1.0, -1.0), (0, 0), resolution * np.eye(2))


def window_of(patch: Patch, window: Bounds) -> Patch:
    """Transparent where the window overhangs the picture."""
    west, south, east, north = np.round(window)
    pixels = warp(patch.pixels, translation(west, -north), (east - west, north - south))
    return Patch(pixels, (west, north), patch.step, (0, 0), patch.to_ground)
