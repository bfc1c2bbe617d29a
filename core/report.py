"""The engine's pictures, for a page of `pipeline.pages`."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .pipeline import pages

_QUALITY = 85


def figure(rgb: NDArray[np.uint8], caption: str) -> str:
    jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
    return pages.pictures([jpeg.tobytes()], caption)
