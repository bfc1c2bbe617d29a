"""Writing a GeoTIFF, and reading it back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from osgeo import gdal

from ...core.api.files import WriteError, drafted, publish
from ...core.api.output.crs import OutputCrs, Point
from ...core.api.output.formats import geotiff_side_files
from .crs import same_crs, spatial_reference, wkt_of
from .gdal_errors import raising_gdal_errors

_TYPES = {"uint8": gdal.GDT_Byte, "uint16": gdal.GDT_UInt16, "float32": gdal.GDT_Float32}


@dataclass(frozen=True)
class GeoTiff:
    """
    Attributes:
        pixels: (bands, rows, columns) uint8, uint16 or float32.
        origin, step: the top-left corner, and CRS units per column and per row.
    """

    pixels: NDArray[np.generic]
    origin: Point
    step: Point
    crs: OutputCrs
    no_data: float | None = None

    @contextlib.contextmanager
    def staged(self, path: Path) -> Iterator[None]:
        """Written before the block, and put in place once that has ended without an error."""
        with drafted(path) as draft:
            self.write(draft)
            yield
            publish(draft, geotiff_side_files(path))

    def write(self, draft: Path, is_crs_proven: bool = False) -> None:
        """Reading the CRS back is slow, and needless once another file has kept it."""
        self._create(draft)
        self._read_back(draft, is_crs_proven)

    @raising_gdal_errors()
    def _create(self, draft: Path) -> None:
        bands, rows, columns = self.pixels.shape
        kind, options = _TYPES[self.pixels.dtype.name], ["COMPRESS=DEFLATE", "ZLEVEL=1"]
        raster = gdal.GetDriverByName("GTiff").Create(
            str(draft), columns, rows, bands, kind, options
        )
        raster.SetGeoTransform((self.origin[0], self.step[0], 0, self.origin[1], 0, self.step[1]))
        raster.SetSpatialRef(spatial_reference(self.crs.wkt))
        if self.no_data is not None:
            raster.GetRasterBand(1).SetNoDataValue(self.no_data)
        raster.WriteRaster(0, 0, columns, rows, self.pixels.tobytes())

    @raising_gdal_errors()
    def _read_back(self, draft: Path, is_crs_proven: bool) -> None:
        raster = gdal.OpenEx(str(draft), gdal.OF_RASTER)
        if raster.ReadRaster() != self.pixels.tobytes():
            raise WriteError("its pixels could not be read back")
        if is_crs_proven:
            return
        if not same_crs(self.crs.wkt, wkt_of(raster.GetSpatialRef()), self.origin):
            raise WriteError("GeoTIFF does not keep this CRS")
