"""Requests and results of Locate.

A click is (x, y) in pixels of the upright photo, with (0, 0) the middle of its first pixel.
Places and shapes are in the imagery's CRS, and `Bounds` are (west, south, east, north).
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Optional

import numpy as np

from .align import Shapes
from .engine import Request
from .imagery import Patch

Point = tuple[float, float]
Bounds = tuple[float, float, float, float]

MOST_MEGAPIXELS = 250
LONGEST_SEARCH_METRES = 4000
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif")
TROGEO_RESOLUTION = 0.5
TROGEO_TILE_METRES = 512


class View(enum.Enum):
    DRONE = "drone"
    GROUND = "ground"


class Method(enum.Enum):
    TROGEO = "trogeo"
    MATCH = "match"


class Segmenter(enum.Enum):
    SAM2 = "sam2"
    SAM = "sam"
    NONE = "none"


class Verdict(enum.Enum):
    FOUND = "found"
    GUESS = "guess"  # the method had no way to check itself
    NO_MATCH = "no confident match"


@dataclass(frozen=True)
class Camera:
    """What a camera recorded. Any of it may be missing or wrong.

    Attributes:
        position: longitude and latitude.
        heading: of the photo's middle, in degrees clockwise from north.
        pitch: degrees above the horizon; -90 is straight down.
        height: metres above the take-off point.
        focal: the focal length as a share of the photo's diagonal.
        sweep: for a panorama, the degrees that its width covers.
        error: one standard deviation of the position in metres, and of the heading in degrees.
    """

    position: Point | None = None
    heading: float | None = None
    pitch: float | None = None
    height: float | None = None
    focal: float | None = None
    sweep: float | None = None
    error: Point = (8.0, 15.0)


@dataclass(frozen=True)
class PhotoInfo:
    """`size` is the upright width and height; `preview` is RGB, and may be smaller."""

    path: str
    size: tuple[int, int]
    camera: Camera
    view: View
    preview: np.ndarray | None


@dataclass(frozen=True)
class Models:
    """Which models to use. An empty folder means the pinned download."""

    method: Method = Method.MATCH
    checkpoint: str = ""
    segmenter: Segmenter = Segmenter.SAM2
    sam_checkpoint: str = ""  # a .pth file for SAM, a folder for SAM 2
    features_folder: str = ""


@dataclass(frozen=True)
class PhotoSearch:
    """One photo and the ground to look for it in.

    Attributes:
        station: the camera's position in the imagery's CRS.
        patch: imagery that covers `area`.
        footprints: polygons as WKB, at which a street photo's rays stop.
    """

    photo: str
    view: View
    camera: Camera
    station: Point | None
    patch: Patch
    area: Bounds
    models: Models
    footprints: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Lead:
    """A place worth outlining.

    Attributes:
        point: a point on the object.
        score: from 0 to 1.
        shapes: (n, 2) rings, each an idea of the object's extent, the likeliest first.
        window, resolution: the imagery to outline it on, and the finest pixel of use, in metres.
        is_box: `shapes` is one detected box, which prompts the segmenter as it is.
    """

    point: Point
    score: float
    shapes: tuple[np.ndarray, ...]
    window: Bounds
    resolution: float
    is_box: bool = False


@dataclass(frozen=True)
class Leads:
    """`heat` is a (rows, columns) uint8 likelihood that covers `heat_bounds`, north up."""

    ranked: tuple[Lead, ...]
    verdict: Verdict
    heat: np.ndarray
    heat_bounds: Bounds
    photo_footprint: np.ndarray | None


@dataclass(frozen=True)
class Outline:
    """`point` is that of the lead that it was drawn from."""

    wkb: bytes
    score: float
    point: Point


@dataclass(frozen=True)
class Site:
    """Where an outline lies. `footprint` is the index of the one that it falls on, if any."""

    bounds: Bounds
    centre: Point
    area: float
    footprint: int | None


@dataclass(frozen=True)
class OpenPhoto(Request[PhotoInfo]):
    service = "locate.photos"
    path: str
    with_preview: bool = False


@dataclass(frozen=True)
class ReadCameras(Request[list[Camera]]):
    """Reads headers only. An unreadable file gives an empty `Camera`."""

    service = "locate.photos"
    parallel = True
    paths: list[str]


@dataclass(frozen=True)
class LoadModels(Request[None]):
    service = "locate.service"
    models: Models


@dataclass(frozen=True)
class Prepare(Request[str]):
    """Does all that does not depend on the click. The answer is the key for `Click`."""

    service = "locate.service"
    search: PhotoSearch


@dataclass(frozen=True)
class PrepareAhead(Prepare):
    """The same on one core, beside whatever the analyst is waiting for."""

    parallel = True


@dataclass(frozen=True)
class Click(Request[Optional[Leads]]):
    """The answer is None when the engine no longer knows `key`: prepare again."""

    service = "locate.service"
    key: str
    click: Point
    count: int


@dataclass(frozen=True)
class DrawOutlines(Request[list[Outline]]):
    """At most `count` different outlines, best first. Each lead comes with its window's pixels."""

    service = "locate.service"
    leads: tuple[Lead, ...]
    patches: tuple[Patch, ...]
    models: Models
    count: int


@dataclass(frozen=True)
class SiteOutlines(Request[list[Site]]):
    service, parallel = "locate.sites", True
    outlines: list[Outline]
    footprints: Shapes


@dataclass(frozen=True)
class EditOutline(Request[bytes]):
    """Adds the part of the imagery under `point` to a shape, or cuts it out. Shapes are WKB."""

    service = "locate.service"
    wkb: bytes
    point: Point
    add: bool
    patch: Patch
    models: Models
