"""Reading windows of any raster layer, as QGIS displays it."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator
from http import HTTPStatus

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsContrastEnhancement,
    QgsCoordinateTransformContext,
    QgsMultiBandColorRenderer,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterRenderer,
    QgsRectangle,
    QgsSingleBandGrayRenderer,
)

from ..core.api.errors import InputError
from ..core.api.imagery import Patch
from .ground import Ground
from .tile_services import MERCATOR_WIDTH, TILE, Download, blank_placeholders, failed_requests

_READ_ATTEMPTS = 3
_MOST_CACHED = 96 << 20  # bytes
_STRETCH_SAMPLE = 250_000  # pixels
_limiting = threading.Lock()


class Imagery:
    """A private copy of a raster layer. Make it on the layer's thread, then use it on any one."""

    def __init__(
        self, layer: QgsRasterLayer | None, context: QgsCoordinateTransformContext
    ) -> None:
        if layer is None or not layer.isValid() or layer.renderer() is None:
            raise InputError("The imagery cannot be opened; choose a raster layer that QGIS draws.")
        if not layer.crs().isValid():
            raise InputError(f"{layer.name()} has no CRS; set one in its layer properties.")
        self.name: str = layer.name()
        self.crs = layer.crs()
        self.extent: QgsRectangle = layer.extent()
        self._corner = np.array([self.extent.xMinimum(), self.extent.yMaximum()])
        self.ground = Ground(self.crs, context)
        self._provider = layer.dataProvider().clone()
        # The mean of palette indices is no colour.
        self._provider.enableProviderResampling(layer.renderer().type() != "paletted")
        self._provider.setZoomedOutResamplingMethod(QgsRasterDataProvider.ResamplingMethod.Average)
        self._renderer = _renderer(layer, self._provider)
        self._cache_limit = gdal.GetCacheUsed() + _MOST_CACHED
        columns, rows = self._provider.xSize(), self._provider.ySize()
        self._pixel = (
            np.array([self.extent.width() / columns, self.extent.height() / rows])
            if columns and rows
            else None
        )
        self._levels = self._provider.nativeResolutions() if self._pixel is None else []

    @property
    def is_service(self) -> bool:
        return self._pixel is None

    def native_resolution(self, x: float, y: float) -> float:
        """Ground metres per pixel at a point, or 0 for a service that draws at any scale."""
        metres = np.linalg.norm(self.ground.jacobian(x, y), axis=0)
        if self._pixel is not None:
            return float(np.sqrt(np.prod(self._pixel * metres)))
        return float(min(self._levels, default=0) * metres.mean())

    def turns_to(self, x: np.ndarray) -> np.ndarray:
        """What to add to eastings to bring them to this imagery's side of the antimeridian."""
        if self.crs.isGeographic():
            world = 360.0
        elif self.crs.authid() == "EPSG:3857":
            world = MERCATOR_WIDTH
        else:
            return np.zeros_like(x)
        return world * np.round((self.extent.center().x() - x) / world)

    def grid(self, x: float, y: float, resolution: float) -> tuple[np.ndarray, np.ndarray]:
        """The corner and step, in CRS units, of the pixels that are read near a point.

        They are `resolution` metres or finer if the layer has that, and on the layer's own grid,
        because QGIS's reprojection moves edges by up to a pixel.
        """
        wanted = resolution / np.linalg.norm(self.ground.jacobian(x, y), axis=0)
        if self._pixel is not None:
            step = self._pixel * np.maximum(np.floor(wanted / self._pixel + 0.05), 1)
        elif self._levels:
            step = np.full(
                2, min(self._levels, key=lambda size: abs(math.log(size / wanted.min())))
            )
        else:
            step = 2 ** (np.round(4 * np.log2(wanted)) / 4)  # the same for neighbouring windows
        return self._corner, step * [1, -1]

    def read(self, window: QgsRectangle, resolution: float) -> Patch:
        """The pixels of `grid` that cover `window`. Ground outside the layer is transparent."""
        corner, step = self.grid(window.center().x(), window.center().y(), resolution)
        first = np.floor(([window.xMinimum(), window.yMaximum()] - corner) / step).astype(int)
        last = np.ceil(([window.xMaximum(), window.yMinimum()] - corner) / step).astype(int)
        return self.read_pixels(first, last - first, step)

    def read_pixels(self, first: np.ndarray, size: np.ndarray | int, step: np.ndarray) -> Patch:
        """`size` columns and rows of a `grid`, from the `first` column and row."""
        last, block = first + size, TILE if self._levels else 1
        low, high = first // block * block, -(-last // block) * block
        pixels = np.zeros((*(high - low)[::-1], 4), np.uint8)
        # Only whole pixels are asked for: QGIS stretches a block that overhangs the layer.
        whole = np.floor([self.extent.width(), -self.extent.height()] / step + 1e-6).astype(int)
        start, stop = np.maximum(low, 0), np.minimum(high, whole)
        if (stop > start).all():
            area = QgsRectangle(*(self._corner + start * step), *(self._corner + stop * step))
            with _gdal_cache_limited(self._cache_limit):
                self._render(area, _part(pixels, start - low, stop - low))
        if self._levels:
            blank_placeholders(pixels)
        origin = self._corner + first * step
        to_ground = self.ground.jacobian(*(origin + size * step / 2))
        pixels = _part(pixels, first - low, last - low)
        return Patch(pixels, tuple(origin), tuple(step), tuple(first), to_ground)

    def download(self, windows: list[QgsRectangle], resolution: float) -> Download | None:
        """What reading these windows asks of a tile service; None for any other imagery."""
        if not self._levels or not windows:
            return None
        _, step = self.grid(windows[0].center().x(), windows[0].center().y(), resolution)
        world = 360 if self.crs.isGeographic() else MERCATOR_WIDTH
        return Download.of(windows, step[0], world)

    def _render(self, area: QgsRectangle, out: np.ndarray) -> None:
        """QGIS draws what it cannot read as transparent, and does not always say so."""
        for attempt in range(1, _READ_ATTEMPTS + 1):
            feedback = QgsRasterBlockFeedback()
            gdal.ErrorReset()
            with failed_requests() as statuses:
                block = self._renderer.block(1, area, out.shape[1], out.shape[0], feedback)
            if not block.isValid():
                continue
            image = block.image()
            bits = image.constBits()  # unlike block.data(), this copies nothing
            bits.setsize(out.size)
            out[:] = np.frombuffer(bits, np.uint8).reshape(out.shape)
            trouble = statuses or feedback.errors() or gdal.GetLastErrorType() >= gdal.CE_Failure
            if not trouble or out[..., 3].all():
                return
            if attempt == _READ_ATTEMPTS and set(statuses) == {HTTPStatus.NOT_FOUND}:
                return  # the service has no imagery there
        raise InputError(
            f"Part of {self.name} could not be read; check that the file is complete "
            "or that the service is reachable."
        )


@contextlib.contextmanager
def _gdal_cache_limited(limit: int) -> Iterator[None]:
    """GDAL would keep what is read, up to a twentieth of the machine's memory.

    At its limit it reuses its blocks, whereas emptying the cache now and then fragments the heap.
    """
    with contextlib.ExitStack() as undo:
        if _limiting.acquire(blocking=False):  # else another reader has set a limit
            undo.callback(_limiting.release)
            undo.callback(gdal.SetCacheMax, usual := gdal.GetCacheMax())
            gdal.SetCacheMax(min(usual, limit))
        yield


def _part(pixels: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return pixels[start[1] : stop[1], start[0] : stop[0]]


def _renderer(layer: QgsRasterLayer, provider: QgsRasterDataProvider) -> QgsRasterRenderer:
    """The layer's bands, opaque. Data deeper than 8 bits is stretched anew, because QGIS's default
    lets a few bright pixels leave the rest almost black."""
    renderer = layer.renderer().clone()
    renderer.setOpacity(1)
    renderer.setInput(provider)
    if isinstance(renderer, QgsSingleBandGrayRenderer):
        stretches = [(renderer.usesBands()[0], renderer.setContrastEnhancement)]
    elif isinstance(renderer, QgsMultiBandColorRenderer):
        stretches = [
            (renderer.redBand(), renderer.setRedContrastEnhancement),
            (renderer.greenBand(), renderer.setGreenContrastEnhancement),
            (renderer.blueBand(), renderer.setBlueContrastEnhancement),
        ]
    else:
        return renderer
    for band, apply in stretches:
        if band > 0 and provider.dataType(band) != Qgis.DataType.Byte:
            low, high = provider.cumulativeCut(band, 0.005, 0.995, QgsRectangle(), _STRETCH_SAMPLE)
            stretch = QgsContrastEnhancement(provider.dataType(band))
            stretch.setContrastEnhancementAlgorithm(
                QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum, False
            )
            stretch.setMinimumValue(low, False)
            stretch.setMaximumValue(high)
            if low < high:
                apply(stretch)
    return renderer
