"""Photos that were placed, as guides for others from the same folder.

Two photos of one flight match each other far more easily than either matches the imagery. A pose
that comes this way is only a suggestion: it is checked against the imagery like any other.
"""

import collections
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..imagery import GroundImage
from ..vision.pictures import scaling, translation
from .keypoints import Keypoints
from .poses import Pose

_REMEMBERED = 4
_ROUGH_SCORE = 5.0  # what a good pose scores in the search, for which keypoints stand in


@dataclass(frozen=True)
class _Placed:
    path: Path
    rgb: NDArray[np.uint8]
    to_crs: NDArray[np.float64]  # (3, 3)


_placed: collections.deque[_Placed] = collections.deque(maxlen=_REMEMBERED)


def remember(path: str, rgb: NDArray[np.uint8], pose: Pose, image: GroundImage) -> None:
    _placed.appendleft(_Placed(Path(path), rgb, _to_crs(image) @ pose.matrix))


def suggested_poses(path: str, rgb: NDArray[np.uint8], image: GroundImage) -> list[Pose]:
    guides = [
        one
        for one in list(_placed)
        if one.path.parent == Path(path).parent and one.path != Path(path)
    ]
    if not guides:
        return []
    ours, to_pixels = Keypoints(rgb), np.linalg.inv(_to_crs(image))
    return [
        Pose(to_pixels @ guide.to_crs @ to_guide, np.array(rgb.shape[1::-1]), _ROUGH_SCORE)
        for guide in guides
        if (to_guide := ours.onto(Keypoints(guide.rgb))) is not None
    ]


def _to_crs(image: GroundImage) -> NDArray[np.float64]:
    return translation(*image.origin) @ scaling(*image.step)
