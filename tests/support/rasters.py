"""Small rasters, and all of their pixels as the pipeline sees them."""

import cv2
import numpy as np
import rasterio
from rasterio.transform import Affine

from roofpin.core.standalone.rasters import open_raster
from roofpin.scripts.town import CORNER, EPSG

PIXEL = 0.5  # metres
JPEG = {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}


def photograph(rows=600, columns=700, bands=3):
    """(bands, rows, columns) of blotches and grain, well away from black and white."""
    random = np.random.default_rng(0)
    blotches = random.uniform(60, 190, (bands, rows // 12, columns // 12))
    smooth = np.array([cv2.resize(band, (columns, rows)) for band in blotches])
    return (smooth + random.normal(0, 4, smooth.shape)).astype(np.uint8)


def write(path, pixels, pixel=PIXEL, **profile):
    bands, rows, columns = pixels.shape
    north_up = Affine(pixel, 0, CORNER[0], 0, -pixel, CORNER[1] + rows * pixel)
    profile = {"driver": "GTiff", "crs": f"EPSG:{EPSG}", "transform": north_up, **profile}
    with rasterio.open(
        path, "w", width=columns, height=rows, count=bands, dtype=pixels.dtype, **profile
    ) as raster:
        raster.write(pixels)
    return path


def whole(imagery, resolution=PIXEL):
    """(rows, columns, 4) blue, green, red and alpha."""
    return imagery.read(imagery.extent.buffered(-1e-9), resolution).pixels


def seen(path, resolution=PIXEL):
    """(3, rows, columns) red, green and blue as integers, and where they are imagery."""
    with open_raster(path) as imagery:
        pixels = whole(imagery, resolution)
    return pixels[..., 2::-1].transpose(2, 0, 1).astype(int), pixels[..., 3] == 255
