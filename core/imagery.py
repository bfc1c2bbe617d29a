"""Imagery on a grid of square ground pixels."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .api.imagery import Patch
from .vision.pictures import resize, scaling, translation, warp

# Scale factors are rounded to this, so that neighbouring patches land on one and the same grid.
_SCALE_QUANTUM = 1 / 128
OPAQUE = 255  # alpha where there is imagery; less where resampling has mixed in none


@dataclass(frozen=True)
class GroundImage:
    """Pixel coordinates are (x, y), with (0, 0) at the top-left corner of the first pixel.

    Attributes:
        pixels: (height, width, 4) uint8, as in a `Patch`, whose memory they may share.
        origin: imagery CRS coordinates of the top-left corner.
        step: CRS units per column and per row.
        to_ground: (2, 2) matrix that takes a displacement in pixels to metres east and north.
    """

    pixels: NDArray[np.uint8]
    origin: NDArray[np.float64]
    step: NDArray[np.float64]
    to_ground: NDArray[np.float64]

    @functools.cached_property
    def rgb(self) -> NDArray[np.uint8]:
        """(height, width, 3) uint8."""
        return cv2.cvtColor(self.pixels, cv2.COLOR_BGRA2RGB)

    @functools.cached_property
    def valid(self) -> NDArray[np.bool_]:
        """(height, width) bool, false where the imagery has no data."""
        return self.pixels[..., 3] == OPAQUE

    @property
    def size(self) -> NDArray[np.int_]:
        """(2,) columns and rows."""
        return np.array(self.pixels.shape[1::-1])

    @property
    def resolution(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.to_ground))))

    def to_pixels(self, coordinates: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(coordinates) - self.origin) / self.step

    def to_crs(self, pixels: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(pixels) * self.step + self.origin

    def square(self, middle: ArrayLike, side: float, pixels: int) -> GroundImage:
        """The square of `side` of these pixels around a place in the CRS, resampled to `pixels`."""
        corner, scale = self.to_pixels(middle) - side / 2, side / pixels
        finer = int(np.ceil(scale))  # shrinking must average, which a warp does not
        to_source = translation(*corner) @ scaling(scale / finer, scale / finer)
        large, small = (finer * pixels,) * 2, (pixels, pixels)
        square = resize(warp(self.pixels, to_source, large, border=cv2.BORDER_REPLICATE), small)
        alpha = resize(warp(self.valid * np.uint8(OPAQUE), to_source, large), small)
        square[..., 3] = OPAQUE * (alpha > OPAQUE // 2)
        return GroundImage(square, self.to_crs(corner), self.step * scale, self.to_ground * scale)


def on_ground_grid(patch: Patch, resolution: float, block: int = 1) -> GroundImage:
    """Resample bilinearly to `resolution` metres a pixel, give or take 1%, keeping the axes.

    Overlapping patches get the same pixels, and the same squares of `block` pixels.
    """
    exact = resolution / patch.pixel_size
    rounded = np.round(exact / _SCALE_QUANTUM) * _SCALE_QUANTUM
    scale = np.where(exact < 0.5, exact, rounded)
    skipped = -np.asarray(patch.first_pixel) % (block * scale)
    pixels = patch.pixels
    if (scale == 1).all():
        pixels = pixels[int(skipped[1]) :, int(skipped[0]) :]
    else:
        size = np.maximum((pixels.shape[1::-1] - skipped) // scale, 1).astype(int)
        centres = skipped + (scale - 1) / 2
        pixels = cv2.warpAffine(
            pixels,
            np.column_stack([np.diag(scale), centres]),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return GroundImage(
        pixels=pixels,
        origin=patch.origin + skipped * patch.step,
        step=scale * patch.step,
        to_ground=patch.to_ground * (scale * patch.step),
    )


def own_grid(patch: Patch) -> GroundImage:
    """Square ground pixels, as fine as the patch's."""
    return on_ground_grid(patch, float(patch.pixel_size.min()))
