"""Reading windows of any raster layer, as QGIS displays it."""

from __future__ import annotations

import contextlib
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
from ..core.pipeline.extent import Extent
from ..core.pipeline.imagery import Imagery
from ..core.pipeline.sources import Projection
from .ground import QgisProjection, extent_of
from .tile_services import failed_requests

_READ_ATTEMPTS = 3
_MOST_CACHED = 96 << 20  # bytes
_STRETCH_SAMPLE = 250_000  # pixels
_limiting = threading.Lock()


def open_imagery(layer: QgsRasterLayer | None, context: QgsCoordinateTransformContext) -> Imagery:
    """Call it on the layer's thread, then use the imagery on any one."""
    return Imagery(LayerPixels(layer, context))


class LayerPixels:
    """A private copy of a raster layer."""

    def __init__(
        self, layer: QgsRasterLayer | None, context: QgsCoordinateTransformContext
    ) -> None:
        if layer is None or not layer.isValid() or layer.renderer() is None:
            raise InputError("The imagery cannot be opened; choose a raster layer that QGIS draws.")
        if not layer.crs().isValid():
            raise InputError(f"{layer.name()} has no CRS; set one in its layer properties.")
        self.name: str = layer.name()
        self.projection: Projection = QgisProjection(layer.crs(), context)
        self.extent = extent_of(layer.extent())
        self._provider = layer.dataProvider().clone()
        # The mean of palette indices is no colour.
        self._provider.enableProviderResampling(layer.renderer().type() != "paletted")
        self._provider.setZoomedOutResamplingMethod(QgsRasterDataProvider.ResamplingMethod.Average)
        self._renderer = _renderer(layer, self._provider)
        self._cache_limit = gdal.GetCacheUsed() + _MOST_CACHED
        columns, rows = self._provider.xSize(), self._provider.ySize()
        self.pixel = self.extent.size / (columns, rows) if columns and rows else None
        self.zoom_levels = self._provider.nativeResolutions() if self.pixel is None else []

    def draw(self, area: Extent, out: np.ndarray) -> None:
        with _gdal_cache_limited(self._cache_limit):
            self._render(QgsRectangle(*area), out)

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
