"""Placing a photo from the air: first where its tags say, then ever more widely."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..api.locate import Camera, PhotoSearch, Point
from ..engine.job import Job
from ..imagery import GroundImage
from . import neighbours
from .features import Overhead
from .leads import bearing_in
from .pose_search import Hints, PhotoFeatures, search_poses
from .poses import USUAL_FOCAL, Lens, Pose
from .registration import CONFIDENT, Registrar

_ROUGH_POSES = 8
_CERTAIN = 1.25 * CONFIDENT  # evidence that ends the search
_CLEARLY_BETTER = 1.2  # what a later, less informed attempt must be
_HEADING_ERRORS = np.arange(-37.5, 40, 15)
_POSITION_ERROR_METRES = 15.0
_STEEPEST_TILT = 75.0
# A camera without a gimbal rolls with its aircraft. Looking down, that is only another heading.
_ROLLS_BY_TILT = {
    0: [0],
    20: [0],
    38: [-15, 0, 15],
    52: [-20, -10, 0, 10, 20],
    62: [-20, -10, 0, 10, 20],
    70: [-20, -10, 0, 10, 20],
}


def place_photo(
    search: PhotoSearch, camera: Camera, photo: PhotoFeatures, overhead: Overhead, job: Job
) -> list[Pose]:
    """The ways in which the photo may lie on the imagery, best first, scored by their evidence."""
    image = overhead.image

    def rough_poses() -> Iterator[list[Pose]]:
        for hints in _attempts(camera, search.station, photo.size, image):
            yield search_poses(photo, overhead, hints, _ROUGH_POSES, job)
        if evidence(best) < CONFIDENT:
            yield neighbours.suggested_poses(search.photo, photo.rgb, image)

    registrar = Registrar(photo, overhead)
    best: list[Pose] = []
    for rough in rough_poses():
        poses = registrar.sharpened(rough, job)
        if evidence(poses) > _CLEARLY_BETTER * evidence(best):
            best = poses
        if evidence(best) >= _CERTAIN:
            neighbours.remember(search.photo, photo.rgb, best[0], image)
            break
    return best


def evidence(poses: list[Pose]) -> float:
    return poses[0].score if poses else 0.0


def _attempts(
    camera: Camera, station: Point | None, size: NDArray[np.int_], image: GroundImage
) -> Iterator[Hints]:
    """Each trusts fewer of the tags, since any of them may be wrong."""
    focal, placed = camera.focal or USUAL_FOCAL, Hints()
    if station is not None:
        x, y = image.to_pixels(np.array(station))
        lenses = [
            Lens(tilt, focal, roll) for tilt, rolls in _ROLLS_BY_TILT.items() for roll in rolls
        ]
        placed = Hints(tuple(lenses), station=(x, y, _POSITION_ERROR_METRES / image.resolution))
    tagged = placed
    if camera.pitch is not None and 90 + camera.pitch <= _STEEPEST_TILT:
        lens = Lens(max(90 + camera.pitch, 0), focal, camera.roll)
        tagged = replace(tagged, lenses=(lens,))
        if camera.height and camera.height > 0:
            metres = lens.metres_per_pixel(size, camera.height) * np.sqrt(size.prod())
            tagged = replace(tagged, span=float(metres / image.resolution))
    facing = tagged
    if camera.heading is not None:
        east, south = bearing_in(image, camera.heading)
        facing = replace(
            tagged, headings=tuple(np.degrees(np.arctan2(east, -south)) + _HEADING_ERRORS)
        )
    yield from dict.fromkeys([facing, tagged, placed, Hints()])
