"""A street photo's click as a bundle of rays, from poses around the recorded one."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ..api.locate import Camera, Point
from ..imagery import GroundImage
from ..vision.pictures import Pixel, sample
from .leads import bearing_in
from .poses import USUAL_FOCAL

FARTHEST_METRES = 200.0
DISTANCES = np.arange(2.0, FARTHEST_METRES)  # in metres, at which each ray is looked at
_RAYS = 1000
_ERROR_SCALES = 0.25, 0.6, 1.3  # most fixes are better than the stated error, and a few are worse
_HIGHEST_CAMERA_METRES = 3.0
_HORIZON_ERROR_DEGREES = 4.0


@dataclass(frozen=True)
class Rays:
    """`starts` and `steps` of one metre are (rays, 2), in the pixels of `image`."""

    image: GroundImage
    starts: NDArray[np.float64]
    steps: NDArray[np.float64]

    @classmethod
    def around(
        cls, image: GroundImage, station: NDArray[np.float64], bearing: float, error: Point
    ) -> "Rays":
        generator = np.random.default_rng(0)
        errors = generator.standard_normal((_RAYS, 3)) * generator.choice(_ERROR_SCALES, (_RAYS, 1))
        metres, degrees = error
        starts = station + errors[:, :2] * metres / image.resolution
        return cls(image, starts, bearing_in(image, bearing + degrees * errors[:, 2]))

    def cells(self, grid: NDArray[np.generic], metres: NDArray[np.float64]) -> NDArray[np.float64]:
        """(rays, distances, 2): where they are after so many metres, on a grid over the image."""
        places = self.starts[:, None] + metres[:, None] * self.steps[:, None]
        return places * np.divide(grid.shape[::-1], self.image.valid.shape[::-1])

    def sample(self, grid: NDArray[Pixel], metres: NDArray[np.float64]) -> NDArray[Pixel]:
        return sample(grid, self.cells(grid, metres))

    def first_hits(
        self, footprints: NDArray[np.object_]
    ) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
        """The first footprint that each ray meets and how many metres away; -1 and inf if none."""
        ends = self.starts + FARTHEST_METRES * self.steps
        lines = shapely.linestrings(np.stack([self.starts, ends], axis=1))
        ray, footprint = shapely.STRtree(footprints).query(lines, "intersects")
        crossings = shapely.intersection(lines[ray], footprints[footprint])
        pixels = shapely.distance(shapely.points(self.starts[ray]), crossings)
        order = np.argsort(pixels)
        first = order[np.unique(ray[order], return_index=True)[1]]
        which, metres = np.full(len(lines), -1), np.full(len(lines), np.inf)
        which[ray[first]], metres[ray[first]] = (
            footprint[first],
            pixels[first] * self.image.resolution,
        )
        return which, metres


def turn_to(click: Point, size: tuple[int, int], camera: Camera) -> float:
    """Degrees to the right of the photo's middle."""
    right = click[0] + 0.5 - size[0] / 2
    if camera.sweep:
        return camera.sweep * right / size[0]
    return float(np.degrees(np.arctan2(right, (camera.focal or USUAL_FOCAL) * np.hypot(*size))))


def reach_of(click: Point, size: tuple[int, int], camera: Camera) -> float:
    """The metres after which the ray is under the ground. Only a panorama is known to be level."""
    below = (click[1] - camera.horizon * size[1]) * (camera.sweep or 0) / size[0]
    if below <= _HORIZON_ERROR_DEGREES:
        return np.inf
    return float(_HIGHEST_CAMERA_METRES / np.tan(np.radians(below - _HORIZON_ERROR_DEGREES)))
