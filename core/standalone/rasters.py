"""Reading windows of anything that rasterio opens."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import from_bounds

from ..api.errors import InputError
from ..pipeline.extent import Extent
from ..pipeline.imagery import Imagery
from ..pipeline.sources import Projection
from .projection import PyprojProjection

_MOST_CACHED = 96 << 20  # bytes
_SAMPLE_SIDE = 500  # pixels


@contextlib.contextmanager
def open_raster(source: str | Path | DatasetReader) -> Iterator[Imagery]:
    """Imagery from a path, a URL, or an open dataset, which stays open."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_MOST_CACHED))
        if isinstance(source, str | Path):
            try:
                source = stack.enter_context(rasterio.open(source))
            except RasterioError:
                # GDAL's own message repeats the address, with any password in it.
                raise InputError(
                    f"{_public_name(str(source))} cannot be opened as imagery; "
                    "check the path or address, and that it is a raster."
                ) from None
        yield Imagery(DatasetPixels(source))


class DatasetPixels:
    def __init__(self, dataset: DatasetReader) -> None:
        self.name = _public_name(dataset.name)
        if not dataset.crs:
            raise InputError(f"{self.name} has no CRS; assign one, as with gdal_edit -a_srs.")
        self.projection: Projection = PyprojProjection(CRS.from_user_input(dataset.crs))
        self.extent = Extent(*dataset.bounds)
        self.pixel: NDArray[np.float64] | None = np.array(dataset.res)
        self.zoom_levels: Sequence[float] = []
        self._dataset = dataset
        self._bands = [3, 2, 1] if dataset.count >= 3 else [1, 1, 1]
        self._limits = None
        if dataset.dtypes[0] != "uint8":
            sample = dataset.read(
                self._bands, out_shape=(3, _SAMPLE_SIDE, _SAMPLE_SIDE), masked=True
            )
            self._limits = [np.quantile(band.compressed(), [0.005, 0.995]) for band in sample]

    def draw(self, area: Extent, out: NDArray[np.uint8]) -> None:
        window = from_bounds(*area, self._dataset.transform)
        try:
            values = self._dataset.read(
                self._bands,
                window=window,
                out_shape=(3, *out.shape[:2]),
                resampling=Resampling.average,
                masked=True,
            )
        except RasterioError:
            raise InputError(
                f"Part of {self.name} could not be read; check that the file is complete "
                "or that the service is reachable."
            ) from None
        for channel, band in enumerate(values.data):
            limits = self._limits and self._limits[channel]
            out[..., channel] = band if limits is None else np.interp(band, limits, [0, 255])
        out[..., 3] = 255 * ~np.ma.getmaskarray(values).all(axis=0)


def _public_name(address: str) -> str:
    """The file's own name, without the password or token that a URL may hold."""
    return PurePosixPath(urlsplit(address).path).name if "://" in address else Path(address).name
