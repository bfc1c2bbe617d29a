"""Choosing between the two kinds of matching. The picture decides where the tags do not."""

from dataclasses import replace

import numpy as np
from torch.nn import functional

from ..api.locate import PhotoSearch, View
from ..engine.job import Job
from ..vision.memo import Memo, digest
from .drone import DroneLocator
from .features import Overhead
from .leads import Locator
from .panoramas import looking_down
from .photos import Photo
from .placing import evidence, place_photo
from .pose_search import PhotoFeatures
from .poses import Pose
from .registration import CONFIDENT
from .street import StreetLocator

_CELLS = 12
# By the first guess at the view: the `aerial_look` from which placing the photo is tried, and that
# from which it is taken to be from the air even if it cannot be placed.
_LOOKS = {View.DRONE: (0.45, 0.5), View.GROUND: (0.52, 0.57)}
_STREET_METRES = 200.0  # the side of the ground around a camera in the street
_STREET_PIXELS = 1024
# Choosing other footprints or another segmenter should not place the photo again.
_features, _placings = Memo(3), Memo(3)


def match(search: PhotoSearch, photo: Photo, overhead: Overhead, job: Job) -> Locator:
    if search.is_view_known and search.view is View.GROUND:
        return StreetLocator(search, photo, overhead, job)
    if (placed := place_from_the_air(search, photo, overhead, job)) is not None:
        aerial, features, poses = placed
        return DroneLocator(search, aerial, features, overhead, poses, job)
    return StreetLocator(search, photo, _near_the_camera(search, overhead), job)


def place_from_the_air(
    search: PhotoSearch, photo: Photo, overhead: Overhead, job: Job
) -> tuple[Photo, PhotoFeatures, list[Pose]] | None:
    """The photo as it was matched, and its poses; None if it turns out to be from the street."""
    aerial = looking_down(replace(photo, camera=search.camera))
    pixels = digest(aerial.rgb), overhead.encoder
    features = _features.get(pixels, lambda: PhotoFeatures(aerial.rgb, overhead.encoder))
    worth_trying, rather_aerial = _LOOKS[search.view]
    look = 1.0 if search.is_view_known else aerial_look(features, overhead, job)
    if look > worth_trying:
        poses = _placings.get(
            (search.photo, features, overhead, aerial.camera, search.station),
            lambda: place_photo(search, aerial.camera, features, overhead, job),
        )
        if look > rather_aerial or evidence(poses) >= CONFIDENT:
            return aerial, features, poses
    return None


def aerial_look(photo: PhotoFeatures, overhead: Overhead, job: Job) -> float:
    """Up to 1. A view from above resembles the imagery, and looks much the same upside down."""
    upright, _, upside_down, _ = functional.normalize(photo.turned(_CELLS).flatten(1, 2), dim=-1)
    ground = functional.normalize(overhead.overview(job).features.flatten(0, 1), dim=-1)
    resemblance = (upright @ ground.T).amax(dim=1).mean()
    return float(resemblance + (upright * upside_down).sum(dim=1).mean()) / 2


def _near_the_camera(search: PhotoSearch, overhead: Overhead) -> Overhead:
    """An area that was chosen for a drone is too large to make out single roofs in."""
    image = overhead.image
    side = _STREET_METRES / image.resolution
    if search.station is None or overhead.side < 1.5 * side:
        return overhead
    near = image.square(np.array(search.station), side, _STREET_PIXELS)
    return Overhead(near, overhead.encoder) if near.valid.any() else overhead
