"""A raster as a picture of 8-bit colours, transparent where it holds no imagery."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..sources import PixelSource
from ..work import Reporter
from .bands import BandBlock, Bands
from .collars import CELL, HALO, Collars
from .stretch import Stretch

_STRIP = 1 << 16  # pixels that are worked on at once, so that they stay in the processor's cache
_OPAQUE = np.uint32(0xFF00)  # alpha, beside red


class Picture:
    """Making one reads a little of the raster. Grids and scales are those of `Bands`."""

    def __init__(
        self, source: PixelSource, unit_metres: NDArray[np.float64], reporter: Reporter
    ) -> None:
        self._bands = bands = Bands(source, reporter)
        is_ready = bands.is_byte and bands.count == 3
        self._stretch = Stretch.none() if is_ready else Stretch.of(bands.sample(reporter))
        self._collars = Collars(bands, self._stretch, unit_metres, reporter)

    def read(
        self,
        first: NDArray[np.int_],
        last: NDArray[np.int_],
        scale: NDArray[np.float64],
        reporter: Reporter,
    ) -> NDArray[np.uint8]:
        """(rows, columns, 4) blue, green, red and alpha, from one column and row to another."""
        low, high = first // CELL * CELL - HALO, -(-last // CELL) * CELL + HALO
        block = self._bands.read(low, high, scale, reporter)
        self._collars.remove(block, low, scale, reporter)
        return self._packed(block.part(first - low, last - low))

    def read_turned(
        self,
        placement: NDArray[np.float64],
        size: NDArray[np.int_],
        scale: NDArray[np.float64],
        reporter: Reporter,
    ) -> NDArray[np.uint8]:
        """`size` columns and rows, resampled bilinearly from a grid that lies another way.

        The (2, 3) `placement` takes a column, a row and 1 to a column and a row of that grid.
        """
        columns, rows = size.tolist()
        corners = placement @ [[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]]
        low = np.floor(corners.min(axis=1)).astype(int) - 1
        given = self.read(low, np.ceil(corners.max(axis=1)).astype(int) + 1, scale, reporter)
        turned = np.empty((rows, columns, 4), np.uint8)
        across = np.arange(columns) + 0.5
        for strip in _strips(rows, columns):
            down = np.arange(rows)[strip, None] + 0.5
            x, y = (a * across + (b * down + c - 0.5 - at) for (a, b, c), at in zip(placement, low))
            turned[strip] = _bilinear(given, x, y)
        return turned

    def _packed(self, block: BandBlock) -> NDArray[np.uint8]:
        """As whole words, which is twice as quick as writing every fourth byte."""
        height, width = block.valid.shape
        words = np.empty((height, width), "<u4")
        for rows in _strips(height, width):
            planes = self._stretch.apply([plane[rows] for plane in block.values])
            red, *others = planes * (3 // len(planes))
            strip = np.bitwise_or(red, _OPAQUE, out=words[rows], dtype=np.uint32)
            for plane in others:
                strip <<= 8
                strip |= plane
            if not block.valid[rows].all():
                strip *= block.valid[rows]
        return words.view(np.uint8).reshape(*words.shape, 4)


def _strips(rows: int, columns: int) -> list[slice]:
    height = _STRIP // max(columns, 1) + 1
    return [slice(top, top + height) for top in range(0, rows, height)]


def _bilinear(
    pixels: NDArray[np.uint8], x: NDArray[np.float64], y: NDArray[np.float64]
) -> NDArray[np.uint8]:
    """The colours at places counted from the first pixel's centre, where all is imagery."""
    width, words = pixels.shape[1], pixels.view(np.uint32).ravel()
    # Rounded, so that a place has the same weights from whichever window it is reached.
    (left, right_share), (top, lower_share) = (
        np.divmod(np.round(place * 256).astype(np.intp), 256) for place in (x, y)
    )
    total = np.zeros((*x.shape, 4), np.float32)
    for row, tall in ((top, 256 - lower_share), (top + 1, lower_share)):
        for column, wide in ((left, 256 - right_share), (left + 1, right_share)):
            colours = words[row * width + column].view(np.uint8).reshape(total.shape)
            total += colours * (tall * wide).astype(np.float32)[..., None]
    is_imagery = total[..., 3:] == 255 * 256**2
    return (total / 256**2 + 0.5).astype(np.uint8) * is_imagery
