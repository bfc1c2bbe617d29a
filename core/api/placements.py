"""Requests about where a photo from the air lies on the ground, and what it shows there.

Clicks, places and shapes are as in `locate.py`.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .align import Shapes
from .engine import Request
from .locate import Bounds, PhotoSearch, Point

FEWEST_POINTS = 4
# Ground more than this many times as far away as the photo's middle is too squashed to place.
FARTHEST = 4.4


class PhotoVerdict(enum.Enum):
    FOUND = "found"
    NO_MATCH = "no confident match"
    NOT_AERIAL = "street photo or panorama"
    FAILED = "failed"


@dataclass(frozen=True)
class Placement:
    """
    Attributes:
        matrix: (3, 3), the homography from a click to the imagery's CRS. Its third row gives 1 at
            the photo's middle, and 0 on the horizon.
        size: the upright photo's width and height.
        ground, bounds: the polygon that the photo shows, as WKB, and its extent.
    """

    matrix: NDArray[np.float64]
    size: tuple[int, int]
    ground: bytes
    bounds: Bounds

    def place_of(self, click: Point) -> Point | None:
        """None near the horizon, and above it."""
        x, y, nearness = (self.matrix @ [*click, 1]).tolist()
        return (x / nearness, y / nearness) if nearness > 1 / FARTHEST else None


@dataclass(frozen=True)
class Placing:
    """How placing a photo turned out."""

    verdict: PhotoVerdict
    placement: Placement | None = None


@dataclass(frozen=True)
class Glimpse:
    """The part of a footprint that a photo shows.

    Attributes:
        footprint: its index among those asked about.
        rings: (n, 2) outlines in the photo.
        middle: a click inside it.
        quality: from 0 to 1; higher where more of it is seen, larger and nearer the middle.
    """

    footprint: int
    rings: list[NDArray[np.float64]]
    middle: Point
    quality: float


@dataclass(frozen=True)
class PlacePhoto(Request[Placing]):
    """The part of `Prepare` that needs no segmenter. Each profits from the other's work."""

    service = "locate.placements"
    search: PhotoSearch


@dataclass(frozen=True)
class PlaceByPoints(Request[Placement]):
    """`clicks` and `places` are (n, 2), and show the same things."""

    service, parallel = "locate.glimpses", True
    size: tuple[int, int]
    clicks: NDArray[np.float64]
    places: NDArray[np.float64]


@dataclass(frozen=True)
class SeeFootprints(Request[list[list[Glimpse]]]):
    """For each placement, the footprints that it shows."""

    service, parallel = "locate.glimpses", True
    placements: list[Placement]
    footprints: Shapes
