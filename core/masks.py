"""Burning polygons into masks for QGIS, which has no Shapely."""

import numpy as np
import shapely
from numpy.typing import NDArray

from .align.outlines import polygons_of
from .api.masks import Burn
from .engine.job import Job
from .geometry import rasterise


def burn(request: Burn, job: Job) -> NDArray[np.generic]:
    pixels = np.full(request.size, request.background, request.values.dtype)
    polygons = polygons_of(request.shapes)
    drawn = ~shapely.is_empty(polygons)
    for polygon, value in zip(polygons[drawn], request.values[drawn]):
        corners = (np.reshape(polygon.bounds, (2, 2)) - request.origin) / request.step
        first = np.floor(corners.min(axis=0)).clip(0, request.size[::-1]).astype(int)
        last = np.ceil(corners.max(axis=0)).clip(0, request.size[::-1]).astype(int)
        window = pixels[first[1] : last[1], first[0] : last[0]]
        corner = request.origin + first * request.step
        window[rasterise(polygon, window.shape, corner, request.step)] = value
    return pixels


HANDLERS = {Burn: burn}
