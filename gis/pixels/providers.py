"""Reading through QGIS: services, databases, and layers whose colours are QGIS's own work."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterRenderer,
    QgsRectangle,
)

from ...core.api.errors import CancelledError
from ...core.pipeline.pixels.raster import MASK, Band, PixelRequest, Plane, Raster, unreadable
from ...core.pipeline.pixels.waiting import POLL_SECONDS, ReadingThread
from ...core.pipeline.sources import Projection
from ...core.pipeline.work import Reporter
from ..tile_services import Failure, failed_requests
from .display import hidden_colours, no_data_of, shown_bands

_ATTEMPTS = 3
_DRAWN_BANDS = (Band("red", True), Band("green", True), Band("blue", True))
_DRAWN_BYTES = {1: 2, 2: 1, 3: 0, MASK: 3}  # where each band lies in one of Qt's pixels


class ProviderPixels:
    """A private copy of a layer's provider. It gives the bands' values where the layer shows
    those, and otherwise what the layer draws."""

    def __init__(self, layer: QgsRasterLayer, projection: Projection) -> None:
        self.name: str = layer.name()
        self.projection = projection
        self._provider = provider = layer.dataProvider().clone()
        shown, extent = shown_bands(layer), layer.extent()
        self._renderer: QgsRasterRenderer = None if shown else layer.renderer().clone()
        if self._renderer is not None:
            self._renderer.setOpacity(1)
            self._renderer.setInput(provider)
        # The mean of palette indices is no colour.
        self._may_average = layer.renderer().type() != "paletted"
        provider.setZoomedOutResamplingMethod(QgsRasterDataProvider.ResamplingMethod.Average)
        is_service = not (provider.xSize() and provider.ySize())
        size = (
            (extent.width(), extent.height())
            if is_service
            else (provider.xSize(), provider.ySize())
        )
        across, down = extent.width() / size[0], extent.height() / size[1]
        self.raster = Raster(
            (extent.xMinimum(), across, 0, extent.yMaximum(), 0, -down),
            size,
            _bands(layer) if shown else _DRAWN_BANDS,
            has_mask=not shown,
            has_overviews=is_service or provider.hasPyramids(),
            is_service=is_service,
            zoom_levels=tuple(provider.nativeResolutions()) if is_service else (),
            shown=shown,
            hidden=hidden_colours(layer),
        )
        # QGIS's requests can be cancelled, and may need the calling thread to ask for a password.
        self._thread = ReadingThread() if layer.providerType() == "gdal" else None

    def read(self, request: PixelRequest, reporter: Reporter) -> list[Plane]:
        if self._thread is None:
            return self._read(request, reporter)
        return self._thread.call(lambda: self._read(request, reporter), reporter)

    def _read(self, request: PixelRequest, reporter: Reporter) -> list[Plane]:
        """QGIS leaves what it cannot read transparent, and does not always say so."""
        self._provider.enableProviderResampling(request.average and self._may_average)
        fetch = self._values if self._renderer is None else self._drawn
        attempts = _ATTEMPTS if self.raster.is_service else 1
        for attempt in range(1, attempts + 1):
            gdal.ErrorReset()
            with _cancellable(reporter) as feedback, failed_requests() as failures:
                planes = fetch(request, feedback)
            if planes is None:
                continue
            trouble = failures or feedback.errors() or gdal.GetLastErrorType() >= gdal.CE_Failure
            is_whole = MASK in planes and planes[MASK].all()
            # A busy server may deny a tile that it has.
            is_absent = attempt == attempts and set(failures) == {Failure.ABSENT}
            if not trouble or is_whole or is_absent:
                return [planes[number] for number in request.bands]
        raise unreadable(self.name)

    def _drawn(
        self, request: PixelRequest, feedback: QgsRasterBlockFeedback
    ) -> dict[int, Plane] | None:
        block = self._renderer.block(1, self._area(request), *request.shape[::-1], feedback)
        if not block.isValid() or block.isEmpty():
            return None
        pixels = np.frombuffer(block.data().data(), np.uint8).reshape(*request.shape, 4)
        return {number: pixels[..., index] for number, index in _DRAWN_BYTES.items()}

    def _values(
        self, request: PixelRequest, feedback: QgsRasterBlockFeedback
    ) -> dict[int, Plane] | None:
        kind = Qgis.DataType.Byte if request.dtype is np.uint8 else Qgis.DataType.Float32
        planes: dict[int, Plane] = {}
        for number in request.bands:
            block = self._provider.block(
                number, self._area(request), *request.shape[::-1], feedback
            )
            if not block.isValid() or not block.convert(kind):
                return None
            planes[number] = np.frombuffer(block.data().data(), request.dtype).reshape(
                request.shape
            )
        return planes

    def _area(self, request: PixelRequest) -> QgsRectangle:
        west, across, _, north, _, down = self.raster.geotransform
        left, top, width, height = request.window
        return QgsRectangle(
            west + left * across,
            north + (top + height) * down,
            west + (left + width) * across,
            north + top * down,
        )


def _bands(layer: QgsRasterLayer) -> tuple[Band, ...]:
    provider = layer.dataProvider()
    return tuple(
        Band(
            "alpha" if number == layer.renderer().alphaBand() else "",
            provider.sourceDataType(number) == Qgis.DataType.Byte,
            no_data_of(
                layer,
                number,
                provider.sourceNoDataValue(number)
                if provider.sourceHasNoDataValue(number)
                else None,
            ),
        )
        for number in range(1, provider.bandCount() + 1)
    )


@contextlib.contextmanager
def _cancellable(reporter: Reporter) -> Iterator[QgsRasterBlockFeedback]:
    """A feedback that aborts its requests when the reporter is cancelled."""
    feedback, done = QgsRasterBlockFeedback(), threading.Event()

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            if reporter.is_cancelled():
                feedback.cancel()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield feedback
    finally:
        done.set()
        watcher.join()
    if reporter.is_cancelled():
        raise CancelledError("Cancelled.")
