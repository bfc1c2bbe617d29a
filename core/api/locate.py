"""Requests and results of Locate.

A click is (x, y) in pixels of the upright photo, with (0, 0) the middle of its first pixel.
Places and shapes are in the imagery's CRS, and `Bounds` are (west, south, east, north).
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

import numpy as np
from numpy.typing import NDArray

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


def is_photo(file: Path) -> bool:
    return file.suffix.lower() in PHOTO_SUFFIXES and not file.name.startswith(".")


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
    GUESS = "guess"
    NO_MATCH = "no confident match"


class Doubt(enum.Enum):
    """Why an outline is not called found, or why there is none."""

    NO_MATCH = "no confident match; the photo may not be of this area"
    OFF_IMAGERY = "what was clicked lies off the imagery, or where it has no data"
    HORIZON = "the click is too near the horizon to be placed"
    NO_POSE = "a guess, since the photo has no position and heading here"
    SEVERAL = "a guess, since several places are about as likely"
    PLACE = "a guess, since the photo and the imagery differ just there"
    SHAPE = "a guess, since its size or shape is not that of the object clicked"
    EXTENT = "a guess, since the click may mean a part or the whole"
    BOX = "a guess, since it is only a box around where the object should be"
    RUNNER_UP = "a guess, since another candidate is likelier"

    @property
    def verdict(self) -> Verdict:
        return Verdict.NO_MATCH if self is Doubt.NO_MATCH else Verdict.GUESS


class Basis(enum.Enum):
    """What a lead knows of its object, which decides how that is outlined."""

    LOOKS = "looks"  # a point, and perhaps the silhouettes seen in the photo
    ROOF = "roof"  # a point on a building
    BOX = "box"  # one detected box, which prompts the segmenter as it is


@dataclass(frozen=True)
class Camera:
    """What a camera recorded. Any of it may be missing or wrong.

    Attributes:
        position: longitude and latitude.
        heading: of the photo's middle, in degrees clockwise from north.
        pitch: degrees above the horizon; -90 is straight down.
        roll: degrees by which the camera's right side is lowered.
        height: metres above the take-off point.
        focal: the focal length as a share of the photo's diagonal.
        sweep: for a panorama, the degrees that its width covers.
        horizon: for a panorama, its row as a share of the height from the top.
        error: one standard deviation of the position in metres, and of the heading in degrees.
    """

    position: Point | None = None
    heading: float | None = None
    pitch: float | None = None
    roll: float = 0.0
    height: float | None = None
    focal: float | None = None
    sweep: float | None = None
    horizon: float = 0.5
    error: Point = (8.0, 15.0)


@dataclass(frozen=True)
class PhotoInfo:
    """`size` is the upright width and height; `preview` is RGB, and may be smaller.

    Unless `is_view_known`, `view` is a first guess, which matching will put to the test.
    """

    path: str
    size: tuple[int, int]
    camera: Camera
    view: View
    preview: NDArray[np.uint8] | None
    is_view_known: bool = True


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
        footprints: they stop a street photo's rays, and show what roofs look like here.
    """

    photo: str
    view: View
    camera: Camera
    station: Point | None
    patch: Patch
    area: Bounds
    models: Models
    footprints: Shapes = field(default_factory=lambda: Shapes.of([]))
    is_view_known: bool = True


@dataclass(frozen=True)
class Silhouette:
    """An idea of an object's extent: an (n, 2) ring, and SAM's estimate of its IoU."""

    ring: NDArray[np.float64]
    quality: float = 1.0


@dataclass(frozen=True)
class Lead:
    """A place worth outlining.

    Attributes:
        point: a point on the object.
        score: from 0 to 1.
        window, resolution: the imagery to outline it on, and the finest pixel of use, in metres.
        most_m2: the area of all the ground that the photo shows.
        frame: the (n, 2) ring of that ground.
        gain: how much better a photo from the air matches the imagery here than close by.
        roof: the chance that it shows a roof here.
        is_closer_look: it is the same place as the lead before, in a smaller window.
    """

    point: Point
    score: float
    silhouettes: tuple[Silhouette, ...]
    window: Bounds
    resolution: float
    basis: Basis = Basis.LOOKS
    most_m2: float = math.inf
    frame: NDArray[np.float64] | None = None
    gain: float = 0.0
    roof: float = 0.0
    is_closer_look: bool = False


@dataclass(frozen=True)
class Leads:
    """
    Attributes:
        view: what the photo turned out to be.
        doubt: what speaks against all of the leads.
        heat: (rows, columns), the root of a likelihood that covers `heat_bounds`, north up.
        roof_weights: the roof map's, where footprints have refined them.
    """

    ranked: tuple[Lead, ...]
    view: View
    doubt: Doubt | None
    heat: NDArray[np.uint8]
    heat_bounds: Bounds
    photo_footprint: NDArray[np.float64] | None
    roof_weights: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Outline:
    """`point` is that of the lead that it was drawn from."""

    wkb: bytes
    score: float
    point: Point
    doubt: Doubt | None = None

    @property
    def verdict(self) -> Verdict:
        return self.doubt.verdict if self.doubt else Verdict.FOUND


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

    service = "locate.ahead"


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
    leads: Leads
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
