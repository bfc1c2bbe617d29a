"""Reading a layer's file with GDAL itself.

That takes half the time of drawing it, or less, and gives the same pixels as the library gets.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from osgeo import gdal
from qgis.core import QgsProviderRegistry, QgsRasterLayer

from ...core.pipeline.pixels.raster import (
    MASK,
    MOST_CACHED,
    Band,
    PixelRequest,
    Plane,
    Raster,
    stamp_of,
    unreadable,
)
from ...core.pipeline.pixels.waiting import PATIENCE, ReadingThread
from ...core.pipeline.sources import Projection
from ...core.pipeline.work import Reporter
from ..gdal_failures import gdal_failures
from .display import hidden_colours, no_data_of, shown_bands

_limiting = threading.Lock()


def dataset_of(layer: QgsRasterLayer) -> gdal.Dataset | None:
    """None where it takes QGIS to open the layer, to place it or to colour it."""
    if layer.providerType() != "gdal":
        return None
    dataset = _opened(layer.source())
    if dataset is None or dataset.GetGeoTransform(can_return_null=True) is None:
        return None
    shown = shown_bands(layer)
    if shown:
        return dataset if max(shown) <= dataset.RasterCount else None
    is_paletted = layer.renderer().type() == "paletted" and _palette(dataset) is not None
    return dataset if is_paletted else None


class FilePixels:
    def __init__(
        self, layer: QgsRasterLayer, dataset: gdal.Dataset, projection: Projection
    ) -> None:
        self.name: str = layer.name()
        self.projection = projection
        first, shown = dataset.GetRasterBand(1), shown_bands(layer)
        compression = dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") or ""
        self.raster = Raster(
            dataset.GetGeoTransform(),
            (dataset.RasterXSize, dataset.RasterYSize),
            tuple(_band(layer, dataset, number + 1) for number in range(dataset.RasterCount)),
            None if shown else _palette(dataset),
            has_mask=first.GetMaskFlags() & (gdal.GMF_PER_DATASET | gdal.GMF_ALPHA)
            == gdal.GMF_PER_DATASET,
            has_overviews=first.GetOverviewCount() > 0,
            is_jpeg_tiff=dataset.GetDriver().ShortName == "GTiff" and "JPEG" in compression,
            shown=shown or (1,),
            hidden=hidden_colours(layer),
            stamp=stamp_of(layer.source(), dataset.GetDriver().ShortName, dataset.GetFileList()),
        )
        self._dataset: gdal.Dataset | None = dataset
        self._source, self._thread = layer.source(), ReadingThread()
        self._cache_limit = gdal.GetCacheUsed() + MOST_CACHED

    def read(self, request: PixelRequest, reporter: Reporter) -> list[Plane]:
        return self._thread.call(lambda: self._read(request), reporter)

    def _read(self, request: PixelRequest) -> list[Plane]:
        # GDAL 3.3 can set an option only for every thread.
        set_option = getattr(gdal, "SetThreadLocalConfigOption", gdal.SetConfigOption)
        for option, value in PATIENCE.items():
            set_option(option, gdal.GetConfigOption(option, value))
        # Put back only after a success: a mosaic reports a missing file once, and then draws on.
        dataset = _opened(self._source) if self._dataset is None else self._dataset
        self._dataset = None
        if dataset is None:
            raise unreadable(self.name)
        numbers = [number for number in request.bands if number != MASK]
        with _cache_limited(self._cache_limit):
            planes = dict(zip(numbers, self._planes(dataset, request, band_list=numbers)))
            if MASK in request.bands:
                (planes[MASK],) = self._planes(dataset.GetRasterBand(1).GetMaskBand(), request)
        self._dataset = dataset
        return [planes[number] for number in request.bands]

    def _planes(
        self, holder: gdal.Dataset | gdal.Band, request: PixelRequest, **bands: list[int]
    ) -> list[Plane]:
        # GDAL either raises or gives None, as other plugins have set it to.
        with gdal_failures() as failures, contextlib.suppress(RuntimeError):
            data = holder.ReadRaster(
                *map(round, request.window),
                *request.shape[::-1],
                gdal.GDT_Byte if request.dtype is np.uint8 else gdal.GDT_Float32,
                resample_alg=gdal.GRIORA_Average
                if request.average
                else gdal.GRIORA_NearestNeighbour,
                **bands,
            )
            if data is not None and not failures:
                return list(np.frombuffer(data, request.dtype).reshape(-1, *request.shape))
        if any(failure.number == gdal.CPLE_OutOfMemory for failure in failures):
            raise MemoryError
        raise unreadable(self.name)


def _opened(source: str) -> gdal.Dataset | None:
    parts = QgsProviderRegistry.instance().decodeUri("gdal", source)
    if parts.get("authcfg") or parts.get("credentialOptions"):
        return None
    options = parts.pop("openOptions", None) or []
    address = QgsProviderRegistry.instance().encodeUri("gdal", parts)
    with gdal_failures(), contextlib.suppress(RuntimeError):
        return gdal.OpenEx(address, gdal.OF_RASTER, open_options=options)
    return None


def _band(layer: QgsRasterLayer, dataset: gdal.Dataset, number: int) -> Band:
    band = dataset.GetRasterBand(number)
    tag = gdal.GetColorInterpretationName(band.GetColorInterpretation()).lower()
    is_alpha = number == layer.renderer().alphaBand()
    return Band(
        "alpha" if is_alpha else tag,
        band.DataType == gdal.GDT_Byte,
        no_data_of(layer, number, band.GetNoDataValue()),
    )


def _palette(dataset: gdal.Dataset) -> NDArray[np.uint8] | None:
    table = dataset.GetRasterBand(1).GetColorTable()
    if table is None:
        return None
    return np.array([table.GetColorEntry(index) for index in range(table.GetCount())], np.uint8)


@contextlib.contextmanager
def _cache_limited(limit: int) -> Iterator[None]:
    """At its limit GDAL reuses its blocks, whereas emptying the cache fragments the heap."""
    with contextlib.ExitStack() as undo:
        if _limiting.acquire(blocking=False):  # else another reader has set a limit
            undo.callback(_limiting.release)
            undo.callback(gdal.SetCacheMax, usual := gdal.GetCacheMax())
            gdal.SetCacheMax(min(usual, limit))
        yield
