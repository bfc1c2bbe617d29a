"""How a camera in the air sees flat ground."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..vision.pictures import corners, project, rotation, scaling, translation

USUAL_FOCAL = 0.6  # of the diagonal: a 26 mm lens on 35 mm film
# Ground more than this many times as far away as the photo's middle is too squashed to match.
_FARTHEST = 2.2


@dataclass(frozen=True)
class Lens:
    """A camera `tilt` degrees up from straight down; `focal` is a share of the diagonal.

    Its picture must be turned `roll` degrees clockwise to level the horizon.
    """

    tilt: float
    focal: float = USUAL_FOCAL
    roll: float = 0.0

    def to_ground(self, size: NDArray[np.int_]) -> NDArray[np.float64]:
        """The homography from a photo of `size` to the ground around the photo's middle.

        The way that the camera faces is up, and a pixel at its middle keeps its area.
        """
        tilt = np.radians(self.tilt)
        receding = np.tan(tilt) / (self.focal * np.hypot(*size))
        perspective = np.array([[1, 0, 0], [0, 1, 0], [0, receding, 1]])
        squash = np.sqrt(np.cos(tilt))
        levelled = rotation(np.radians(self.roll)) @ translation(*-size / 2)
        return scaling(squash, 1 / squash) @ perspective @ levelled

    def station(self, size: NDArray[np.int_]) -> NDArray[np.float64]:
        """The ground under the camera, on the plane of `to_ground`."""
        return np.array([0, np.tan(np.radians(self.tilt)) / self.metres_per_pixel(size, 1)])

    def metres_per_pixel(self, size: NDArray[np.int_], height: float) -> float:
        """The unit of `to_ground` for a camera `height` metres up."""
        return height / np.cos(np.radians(self.tilt)) ** 1.5 / (self.focal * np.hypot(*size))


@dataclass(frozen=True)
class Pose:
    """The homography from a photo of `size` to the imagery's pixels, and how well it fits."""

    matrix: NDArray[np.float64]
    size: NDArray[np.int_]
    score: float

    def sees(self, points: NDArray[np.float64], slack: float = 1) -> NDArray[np.bool_]:
        """Which points of the photo show ground near enough to be of use."""
        return is_near(self.matrix, self.size, points, slack)

    def ring(self) -> NDArray[np.float64]:
        """The photo's footprint, in the imagery's pixels."""
        return project(self.matrix, self.pulled_in(corners([0, 0, *self.size])))

    def pulled_in(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Points of the photo, with those near or above the horizon moved towards the middle."""
        fall = np.maximum(1 - _nearness(self.matrix, self.size, points), 1e-9)
        share = np.minimum((1 - 1 / (2 * _FARTHEST)) / fall, 1)[..., None]
        return self.size / 2 + (points - self.size / 2) * share

    @property
    def span(self) -> float:
        """The side of the footprint in the imagery's pixels, going by the photo's middle."""
        middle, right, below = project(self.matrix, self.size / 2 + [[0, 0], [1, 0], [0, 1]])
        return float(
            np.sqrt(abs(np.linalg.det([right - middle, below - middle])) * self.size.prod())
        )

    def resembles(self, other: Self, tolerance: float) -> bool:
        """Whether the two put the photo within `tolerance` of its side of each other."""
        probes = corners([*0.25 * self.size, *0.75 * self.size])
        gaps = project(self.matrix, probes) - project(other.matrix, probes)
        return bool(np.linalg.norm(gaps, axis=1).mean() < tolerance * max(self.span, other.span))


def is_near(
    matrix: NDArray[np.float64],
    size: NDArray[np.int_],
    points: NDArray[np.float64],
    slack: float = 1,
) -> NDArray[np.bool_]:
    return _nearness(matrix, size, points) > 1 / (slack * _FARTHEST)


def _nearness(
    matrix: NDArray[np.float64], size: NDArray[np.int_], points: NDArray[np.float64]
) -> NDArray[np.float64]:
    """1 at the photo's middle, falling to 0 at the horizon."""
    return (points @ matrix[2, :2] + matrix[2, 2]) / (size / 2 @ matrix[2, :2] + matrix[2, 2])


def distinct(poses: list[Pose], count: int, tolerance: float = 0.2) -> list[Pose]:
    """The best `count` poses that differ from one another."""
    kept: list[Pose] = []
    for pose in sorted(poses, key=lambda pose: -pose.score):
        if len(kept) < count and not any(pose.resembles(other, tolerance) for other in kept):
            kept.append(pose)
    return kept
