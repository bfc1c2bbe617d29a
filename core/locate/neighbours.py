"""The photos before and after one in its folder, as guides to its place.

Two photos of one flight match each other far more easily than either matches the imagery. The
guides are chosen by name, so a photo's result does not depend on which were opened before it.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..api.errors import InputError
from ..api.locate import Camera, Point, View, is_photo
from ..imagery import GroundImage
from .keypoints import Keypoints
from .leads import bearing_in
from .photos import Photo, decode_photo

_METRES_PER_DEGREE = 111_200.0


@dataclass(frozen=True)
class Neighbour:
    """`from_ours` is the (3, 3) homography from the photo in hand to this one's `rgb`."""

    photo: Photo
    from_ours: NDArray[np.float64]

    def station(self, ours: Camera, station: Point | None, image: GroundImage) -> Point | None:
        """Where it was taken, in the imagery's CRS, given that `ours` stood at `station`."""
        theirs = self.photo.camera.position
        if station is None or ours.position is None or theirs is None:
            return None
        east, north = np.subtract(theirs, ours.position) * _METRES_PER_DEGREE
        metres = east * np.cos(np.radians(theirs[1])), north
        pixels = image.to_pixels(np.array(station)) + metres @ bearing_in(image, np.array([90, 0]))
        x, y = image.to_crs(pixels).tolist()
        return x, y


def overlapping_neighbours(path: Path, rgb: NDArray[np.uint8]) -> Iterator[Neighbour]:
    """Those of the two that are from the air, and show some of the same ground as `rgb`."""
    ours = None
    for beside in _beside(path):
        try:
            photo = decode_photo(str(beside))
        except InputError:  # it is told when that photo is opened
            continue
        if photo.camera.sweep or (photo.is_view_known and photo.view is View.GROUND):
            continue
        ours = ours or Keypoints(rgb)
        if (matrix := ours.onto(Keypoints(photo.rgb))) is not None:
            yield Neighbour(photo, matrix)


def _beside(path: Path) -> list[Path]:
    with contextlib.suppress(OSError):  # a folder need not let itself be listed
        photos = sorted(filter(is_photo, path.parent.iterdir()))
        before, after = ([p for p in photos if p < path], [p for p in photos if p > path])
        return before[-1:] + after[:1]
    return []
