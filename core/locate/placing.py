"""Placing a photo from the air: first where its tags say, then ever more widely."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..api.locate import Camera, PhotoSearch, Point
from ..engine.job import Job
from ..imagery import GroundImage
from ..vision.memo import Memo, digest
from .features import Overhead
from .leads import bearing_in
from .neighbours import overlapping_neighbours
from .pose_search import Hints, PhotoFeatures, search_poses
from .poses import USUAL_FOCAL, Lens, Pose
from .registration import CONFIDENT, Registrar

_ROUGH_POSES = 8
_CERTAIN = 1.25 * CONFIDENT  # evidence that ends the search
_CLEARLY_BETTER = 1.2  # what a later, less informed attempt must be
_GUIDED_SCORE = 5.0  # what a good pose scores in the search, for which keypoints stand in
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
_placed_alone = Memo(4)  # a photo and its neighbours


def place_photo(
    search: PhotoSearch, camera: Camera, photo: PhotoFeatures, overhead: Overhead, job: Job
) -> list[Pose]:
    """The ways in which the photo may lie on the imagery, best first, scored by their evidence."""
    image = overhead.image
    best = _on_its_own(photo, _attempts(camera, search.station, photo.size, image), overhead, job)
    if evidence(best) >= CONFIDENT:
        return best
    for neighbour in overlapping_neighbours(Path(search.photo), photo.rgb):
        station = neighbour.station(camera, search.station, image)
        features = PhotoFeatures(neighbour.photo.rgb, overhead.encoder)
        # One that is hard to place itself would cost much, and be a poor guide.
        first_attempt = _attempts(neighbour.photo.camera, station, features.size, image)[:1]
        theirs = _on_its_own(features, first_attempt, overhead, job)
        if evidence(theirs) >= _CERTAIN:
            # It is only a suggestion, which is checked against the imagery like any other.
            suggested = Pose(theirs[0].matrix @ neighbour.from_ours, photo.size, _GUIDED_SCORE)
            best = _better(best, Registrar(photo, overhead).sharpened([suggested], job))
        if evidence(best) >= CONFIDENT:
            break
    return best


def _on_its_own(
    photo: PhotoFeatures, attempts: tuple[Hints, ...], overhead: Overhead, job: Job
) -> list[Pose]:
    def place() -> list[Pose]:
        registrar = Registrar(photo, overhead)
        best: list[Pose] = []
        for hints in attempts:
            rough = search_poses(photo, overhead, hints, _ROUGH_POSES, job)
            best = _better(best, registrar.sharpened(rough, job))
            if evidence(best) >= _CERTAIN:
                break
        return best

    return _placed_alone.get((digest(photo.rgb), attempts, overhead), place)


def _better(earlier: list[Pose], later: list[Pose]) -> list[Pose]:
    return later if evidence(later) > _CLEARLY_BETTER * evidence(earlier) else earlier


def evidence(poses: list[Pose]) -> float:
    return poses[0].score if poses else 0.0


def _attempts(
    camera: Camera, station: Point | None, size: NDArray[np.int_], image: GroundImage
) -> tuple[Hints, ...]:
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
    return tuple(dict.fromkeys([facing, tagged, placed, Hints()]))
