"""Where the pipeline gets footprints and pixels. QGIS and the library each bring their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from .extent import Extent
from .pixels.raster import PixelRequest, Plane, Raster
from .reading import Reading
from .work import Reporter, Work

Crs = Any  # a front end's own object for a CRS, which the pipeline only hands back to it


class Projection(Protocol):
    """Between one CRS and longitude and latitude. What cannot be converted is not finite."""

    crs: Crs
    name: str
    is_geographic: bool
    is_web_mercator: bool

    def to_degrees(self, x: float, y: float) -> tuple[float, float]: ...

    def from_degrees(self, longitude: float, latitude: float) -> tuple[float, float]: ...


class FootprintSource(Protocol):
    name: str
    is_selection: bool  # only some of the layer's features are chosen

    def read(self, crs: Crs, work: Work) -> Reading:
        """The chosen features."""

    def read_within(self, areas: Sequence[Extent], crs: Crs, work: Work) -> Reading:
        """The features, chosen or not, whose bounds touch any of some areas in `crs`."""

    def source_id_of(self, feature_id: int) -> object:
        """What `rp_src_id` holds for a feature."""


class PixelSource(Protocol):
    """It only reads. What counts as imagery is decided in `pixels/`."""

    name: str
    projection: Projection
    raster: Raster

    def read(self, request: PixelRequest, reporter: Reporter) -> list[Plane]:
        """A plane for each band asked for. It gives up at once when the reporter is cancelled."""
