"""Reading pixels from anything that rasterio opens."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.enums import ColorInterp, Compression, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..api.errors import InputError
from ..pipeline.imagery import Imagery
from ..pipeline.pixels.raster import (
    MASK,
    MOST_CACHED,
    Band,
    PixelRequest,
    Plane,
    Raster,
    no_data_range,
    unreadable,
)
from ..pipeline.pixels.waiting import PATIENCE, ReadingThread
from ..pipeline.sources import Projection
from ..pipeline.work import Reporter
from .locations import public_name, without_address
from .projection import PyprojProjection


@contextlib.contextmanager
def open_raster(source: str | Path | DatasetReader) -> Iterator[Imagery]:
    """Imagery from a path, a URL, or an open dataset, which stays open."""
    with rasterio.Env(GDAL_CACHEMAX=MOST_CACHED):
        if isinstance(source, str | Path):
            with _opened(source) as pixels:
                yield Imagery(pixels)
        elif not hasattr(source, "read_masks") or source.closed:
            raise InputError("The imagery must be a path, a URL or an open rasterio dataset.")
        else:  # read on the caller's thread: it may close the dataset as soon as we return
            yield Imagery(DatasetPixels(source, None))


class DatasetPixels:
    def __init__(self, dataset: DatasetReader, thread: ReadingThread | None) -> None:
        self.name = public_name(dataset.name)
        _refuse_unplaced(dataset, self.name)
        self.projection: Projection = PyprojProjection(CRS.from_user_input(dataset.crs))
        flags = dataset.mask_flag_enums[0]
        self.raster = Raster(
            dataset.transform.to_gdal(),
            (dataset.width, dataset.height),
            tuple(
                Band(tag.name, dtype == "uint8", no_data_range(value))
                for tag, dtype, value in zip(
                    dataset.colorinterp, dataset.dtypes, dataset.nodatavals
                )
            ),
            _palette(dataset),
            has_mask=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
            has_overviews=bool(dataset.overviews(1)),
            is_jpeg_tiff=dataset.driver == "GTiff" and dataset.compression is Compression.jpeg,
        )
        self._dataset, self._thread = dataset, thread

    def read(self, request: PixelRequest, reporter: Reporter) -> list[Plane]:
        if self._thread is None:
            return self._read(request)
        return self._thread.call(lambda: self._read(request), reporter)

    def _read(self, request: PixelRequest) -> list[Plane]:
        dataset, numbers = self._dataset, [number for number in request.bands if number != MASK]
        how = {
            "window": Window(*request.window),
            "out_shape": request.shape,
            "resampling": Resampling.average if request.average else Resampling.nearest,
        }
        # rasterio reads bands together only if they are of one type.
        together = [numbers] if len(set(dataset.dtypes)) == 1 else [[n] for n in numbers]
        planes: dict[int, Plane] = {}
        try:
            for some in together:
                planes.update(zip(some, dataset.read(some, out_dtype=request.dtype, **how)))
            if MASK in request.bands:
                planes[MASK] = dataset.read_masks(1, **how)
        except RasterioError as error:
            raise unreadable(self.name) from without_address(error, dataset.name)
        return [planes[number] for number in request.bands]


@contextlib.contextmanager
def _opened(address: str | Path) -> Iterator[DatasetPixels]:
    """On a thread of its own, so that Ctrl-C ends the wait for a server."""
    thread, resources = ReadingThread(), contextlib.ExitStack()
    options = rasterio.env.getenv()  # the caller's, which may hold for its own thread only
    options |= {k: v for k, v in PATIENCE.items() if rasterio.env.get_gdal_config(k) is None}
    del options["GDAL_CACHEMAX"]

    def open_dataset() -> DatasetPixels:
        resources.enter_context(rasterio.Env(**options))
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = resources.enter_context(rasterio.open(address))
        except RasterioError as error:
            raise InputError(
                f"{public_name(str(address))} cannot be opened as imagery; "
                "check its path or address, and that it is a raster."
            ) from without_address(error, str(address))
        return DatasetPixels(dataset, thread)

    try:
        yield thread.call(open_dataset, Reporter())
    finally:
        thread.finish(resources.close)


def _refuse_unplaced(dataset: DatasetReader, name: str) -> None:
    if not dataset.count:
        raise InputError(f"{name} holds several rasters; name one of those that gdalinfo lists.")
    if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
        raise InputError(f"{name} is placed only by control points or RPCs; run gdalwarp on it.")
    if not dataset.crs:
        raise InputError(f"{name} has no CRS; assign one, as with gdal_edit -a_srs.")
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        raise InputError(
            f"{name} is not georeferenced; restore its world file, or georeference it."
        )


def _palette(dataset: DatasetReader) -> NDArray[np.uint8] | None:
    if dataset.colorinterp[0] is ColorInterp.palette:
        with contextlib.suppress(ValueError):  # it has only the tag
            return np.array(list(dataset.colormap(1).values()), np.uint8)
    return None
