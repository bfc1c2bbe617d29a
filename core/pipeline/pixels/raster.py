"""What a source of pixels says of itself, as it is tagged and without judging it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ...api.errors import InputError

MASK = 0  # read like a band: 255 where there is data, and 0 where there is none
MOST_CACHED = 64 << 20  # bytes of decoded pixels; GDAL would keep a twentieth of the memory
_SELF_CONTAINED = ("GTiff", "JP2OpenJPEG", "ECW", "MrSID", "HFA", "JPEG", "PNG")
Plane = NDArray[Union[np.uint8, np.float32]]  # (rows, columns) of one band


@dataclass(frozen=True)
class Band:
    """
    Attributes:
        tag: GDAL's name for its colour interpretation, in lower case.
        no_data: the lowest and highest value of each range that is declared to be no data.
    """

    tag: str
    is_byte: bool
    no_data: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Raster:
    """A source's own units are its pixels. A service has none, and counts in CRS units instead.

    Attributes:
        geotransform: GDAL's six numbers, from those units to the CRS.
        size: width and height in those units.
        bands: which are numbered from 1.
        palette: (n, 4) red, green, blue and alpha for the values of the first band.
        is_jpeg_tiff: whether it is a GeoTIFF with JPEG compression.
        zoom_levels: a tile service's pixel sizes in CRS units.
        shown: the bands that the user displays as red, green and blue, or the one as grey.
        hidden: the colours that the user has made transparent.
        stamp: it changes whenever the pixels do. It is empty where that cannot be known.
    """

    geotransform: tuple[float, ...]
    size: tuple[float, float]
    bands: tuple[Band, ...]
    palette: NDArray[np.uint8] | None = None
    has_mask: bool = False
    has_overviews: bool = False
    is_jpeg_tiff: bool = False
    is_service: bool = False
    zoom_levels: tuple[float, ...] = ()
    shown: tuple[int, ...] = ()
    hidden: tuple[tuple[float, float, float], ...] = ()
    stamp: str = ""


def stamp_of(name: str, driver: str, files: Sequence[str]) -> str:
    """Only for the formats that keep their pixels in their own files, on this computer."""
    if driver not in _SELF_CONTAINED or not files:
        return ""
    try:
        states = [Path(file).stat() for file in files]
    except OSError:
        return ""
    return f"{name} {[(one.st_ino, one.st_size, one.st_mtime_ns) for one in states]}"


class PixelRequest(NamedTuple):
    """
    Attributes:
        window: left, top, width and height in the raster's own units, wholly inside it.
        shape: the rows and columns to make of that.
        average: whether a pixel is the mean of those that it covers, or the nearest of them.
        dtype: uint8 or float32.
    """

    bands: tuple[int, ...]
    window: tuple[float, float, float, float]
    shape: tuple[int, int]
    average: bool
    dtype: type


def no_data_range(value: float | None) -> tuple[tuple[float, float], ...]:
    return () if value is None else ((value, value),)


def unreadable(name: str) -> InputError:
    return InputError(
        f"Part of {name} could not be read; check that the file is complete "
        "or that the service is reachable."
    )
