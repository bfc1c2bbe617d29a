"""Windows of imagery, on a north-up grid that they all share."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..api.imagery import Patch
from .extent import Extent
from .ground import Ground
from .pixels.collars import HALO
from .pixels.picture import Picture
from .sources import PixelSource
from .tile_services import MERCATOR_WIDTH, Download
from .work import Reporter, Work

_ROUNDING = 0.05  # of a pixel: imagery of 0.251 m is still read in twos where 0.5 m is wanted
_STEPS_PER_DOUBLING = 4  # of the scales at which a service without zoom levels is read


class Imagery:
    """Use it on one thread at a time. Places are in its own CRS, and resolutions in metres.

    A read that is given a `Work` stops when that is cancelled, even if a server does not answer.
    """

    def __init__(self, source: PixelSource) -> None:
        self._source, raster = source, source.raster
        self.name, self.is_service = source.name, raster.is_service
        self.crs, self.ground = source.projection.crs, Ground(source.projection)
        placement = np.reshape(raster.geotransform, (2, 3))
        self._origin, self._axes = placement[:, 0], placement[:, 1:]
        corners = np.multiply([(0, 0), (0, 1), (1, 0), (1, 1)], raster.size)
        self.extent = Extent.around(self._origin + corners @ self._axes.T)
        self._corner = np.array([self.extent.west, self.extent.north])
        self._unit = np.linalg.norm(self._axes, axis=0)  # of the raster, in CRS units
        self._is_north_up = np.array_equal(np.sign(self._axes), [[1, 0], [0, -1]])
        self._zoom_levels = raster.zoom_levels
        self._picture: Picture | None = None

    @property
    def stamp(self) -> str:
        """The same for two that give the same pixels; empty if that cannot be known."""
        raster = self._source.raster
        return raster.stamp and f"{raster} {self.ground.jacobian(*self.extent.centre).tolist()}"

    def native_resolution(self, x: float, y: float) -> float:
        """Ground metres per pixel at a point, or 0 for a service that draws at any scale."""
        metres = self.ground.metres_per_unit(x, y)
        if not self.is_service:
            return float(np.sqrt(np.prod(self._unit * metres)))
        return float(min(self._zoom_levels, default=0) * metres.mean())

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
        because reprojection moves edges by up to a pixel.
        """
        pixel, levels = self._unit, self._zoom_levels
        wanted = resolution / self.ground.metres_per_unit(x, y)
        if not self.is_service:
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
        picture, scale, last = self._prepared(work), self._scale(step), first + size
        origin = self._corner + first * step
        if self._is_north_up:
            pixels = picture.read(first, last, scale, _reporter(work))
        else:
            to_crs = np.column_stack([np.diag(step), origin - self._origin])
            placement = np.linalg.solve(self._axes * scale, to_crs)
            pixels = picture.read_turned(placement, last - first, scale, _reporter(work))
        to_ground = self.ground.jacobian(*(origin + size * step / 2))
        return Patch(pixels, tuple(origin), tuple(step), tuple(first), to_ground)

    def download(self, windows: list[Extent], resolution: float) -> Download | None:
        """What reading these windows asks of a tile service; None for any other imagery."""
        if not self._zoom_levels or not windows:
            return None
        step = self.grid(*windows[0].centre, resolution)[1][0]
        return Download.of((w.buffered(HALO * step) for w in windows), step, self._world_width)

    def _prepared(self, work: Work | None) -> Picture:
        """Left to the first read, which can be cancelled and is off the interface's thread."""
        if work:
            work.check()
        if self._picture is None:
            to_ground = self.ground.jacobian(*self.extent.centre)
            unit_metres = np.linalg.norm(to_ground @ self._axes, axis=0)
            self._picture = Picture(self._source, unit_metres, _reporter(work))
        return self._picture

    def _scale(self, step: NDArray[np.float64]) -> NDArray[np.float64]:
        """A step in the raster's own units."""
        scale = abs(step) / self._unit
        return scale if self.is_service else np.round(scale)

    @property
    def _world_width(self) -> float:
        return 360.0 if self._source.projection.is_geographic else MERCATOR_WIDTH


def _reporter(work: Work | None) -> Reporter:
    return work.reporter if work else Reporter()
