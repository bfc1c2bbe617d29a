"""Saving Locate's mask or a roof map as a GeoTIFF."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from pyproj import CRS
from rasterio.errors import RasterioError

from ..api.errors import OutputError
from ..api.files import WriteError, drafted, local_path, publish
from ..api.output.formats import GEOTIFF_SUFFIXES, geotiff_side_files
from ..api.output.inputs import InputFile, check_files, with_members
from ..pipeline.locate.masks import NO_DATA, Mask
from .locations import public_name
from .rasters import open_raster


def check_mask(path: Path, other: str | Path, imagery: str | Path, what: str = "mask") -> None:
    """It must replace neither input. The imagery may be a VRT that draws on any GeoTIFF."""
    if local_path(path).suffix.lower() not in GEOTIFF_SUFFIXES:
        raise OutputError(f"The {what} is a GeoTIFF; give it a name that ends in .tif.")
    with open_raster(imagery):  # for its message, if it cannot be opened
        files = [str(other), *with_members(str(imagery), _files_of)]
    check_files([path], [InputFile(public_name(file), Path(file)) for file in files])


def _files_of(raster: str) -> list[str]:
    with rasterio.open(raster) as dataset:
        return list(dataset.files)


@contextlib.contextmanager
def staged_mask(path: Path, mask: Mask, crs: CRS, no_data: int = NO_DATA) -> Iterator[None]:
    """Written before the block, and put in place once that has ended without an error."""
    (_, rows, columns), (x, y), (across, down) = mask.pixels.shape, mask.origin, mask.step
    grid = {"crs": crs.to_wkt(), "transform": rasterio.Affine(across, 0, x, 0, down, y)}
    values = {"dtype": mask.pixels.dtype, "nodata": no_data, "compress": "deflate"}
    with drafted(path, (RasterioError,)) as draft:
        with rasterio.open(draft, "w", "GTiff", columns, rows, 1, **grid, **values) as raster:
            raster.write(mask.pixels)
        with rasterio.open(draft) as raster:
            if not np.array_equal(raster.read(), mask.pixels):
                raise WriteError("its pixels could not be read back")
        yield
        publish(draft, geotiff_side_files(path))
