"""Windows of imagery, on a grid that they all share."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..api.imagery import Patch
from .extent import Extent
from .ground import Ground
from .sources import PixelSource
from .tile_services import MERCATOR_WIDTH, TILE, Download, blank_placeholders
from .work import Work

_ROUNDING = 0.05  # of a pixel: imagery of 0.251 m is still read in twos where 0.5 m is wanted
_STEPS_PER_DOUBLING = 4  # of the scales at which a service without zoom levels is read


class Imagery:
    """Use it on one thread at a time. Places are in its own CRS, and resolutions in metres."""

    def __init__(self, source: PixelSource) -> None:
        self._source = source
        self.name, self.extent = source.name, source.extent
        self.crs, self.ground = source.projection.crs, Ground(source.projection)
        self._corner = np.array([self.extent.west, self.extent.north])

    @property
    def is_service(self) -> bool:
        return self._source.pixel is None

    def native_resolution(self, x: float, y: float) -> float:
        """Ground metres per pixel at a point, or 0 for a service that draws at any scale."""
        metres = self.ground.metres_per_unit(x, y)
        if self._source.pixel is not None:
            return float(np.sqrt(np.prod(self._source.pixel * metres)))
        return float(min(self._source.zoom_levels, default=0) * metres.mean())

    def turns_to(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """What to add to eastings to bring them to this imagery's side of the antimeridian."""
        projection = self._source.projection
        if not (projection.is_geographic or projection.is_web_mercator):
            return np.zeros_like(x)
        return self._world_width * np.round((self.extent.centre[0] - x) / self._world_width)

    def grid(
        self, x: float, y: float, resolution: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The (2,) corner and (2,) step, in CRS units, of the pixels that are read near a point.

        They are `resolution` metres or finer if the imagery has that, and on its own grid,
        because QGIS's reprojection moves edges by up to a pixel.
        """
        pixel, levels = self._source.pixel, self._source.zoom_levels
        wanted = resolution / self.ground.metres_per_unit(x, y)
        if pixel is not None:
            step = pixel * np.maximum(np.floor(wanted / pixel + _ROUNDING), 1)
        elif levels:
            step = np.full(2, min(levels, key=lambda size: abs(math.log(size / wanted.min()))))
        else:  # rounded, so that it is the same for neighbouring windows
            step = 2 ** (np.round(_STEPS_PER_DOUBLING * np.log2(wanted)) / _STEPS_PER_DOUBLING)
        return self._corner, step * [1, -1]

    def read(self, window: Extent, resolution: float, work: Work | None = None) -> Patch:
        """The pixels of `grid` that cover `window`. Ground outside the imagery is transparent."""
        corner, step = self.grid(*window.centre, resolution)
        first = np.floor(([window.west, window.north] - corner) / step).astype(int)
        last = np.ceil(([window.east, window.south] - corner) / step).astype(int)
        return self.read_pixels(first, last - first, step, work)

    def read_pixels(
        self,
        first: NDArray[np.int_],
        size: NDArray[np.int_] | int,
        step: NDArray[np.float64],
        work: Work | None = None,
    ) -> Patch:
        """`size` columns and rows of a `grid`, from the `first` column and row."""
        if work:
            work.check()
        last, block = first + size, TILE if self._source.zoom_levels else 1
        low, high = first // block * block, -(-last // block) * block
        pixels = np.zeros((*(high - low)[::-1], 4), np.uint8)
        # Only whole pixels are asked for: QGIS stretches a block that overhangs the layer.
        whole = np.floor(self.extent.size / abs(step) + 1e-6).astype(int)
        start, stop = np.maximum(low, 0), np.minimum(high, whole)
        if (stop > start).all():
            area = Extent.around(self._corner + np.array([start, stop]) * step)
            self._source.draw(area, _part(pixels, start - low, stop - low))
        if self._source.zoom_levels:
            blank_placeholders(pixels)
        origin = self._corner + first * step
        to_ground = self.ground.jacobian(*(origin + size * step / 2))
        pixels = _part(pixels, first - low, last - low)
        return Patch(pixels, tuple(origin), tuple(step), tuple(first), to_ground)

    def download(self, windows: list[Extent], resolution: float) -> Download | None:
        """What reading these windows asks of a tile service; None for any other imagery."""
        if not self._source.zoom_levels or not windows:
            return None
        _, step = self.grid(*windows[0].centre, resolution)
        return Download.of(windows, step[0], self._world_width)

    @property
    def _world_width(self) -> float:
        return 360.0 if self._source.projection.is_geographic else MERCATOR_WIDTH


def _part(
    pixels: NDArray[np.uint8], start: NDArray[np.int_], stop: NDArray[np.int_]
) -> NDArray[np.uint8]:
    return pixels[start[1] : stop[1], start[0] : stop[0]]
