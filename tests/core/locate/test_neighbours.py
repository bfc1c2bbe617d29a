import numpy as np
import pytest

from roofpin.core.imagery import own_grid
from roofpin.core.locate import neighbours
from roofpin.core.locate.poses import Pose
from roofpin.core.locate.windows import as_patch
from roofpin.core.vision.pictures import project, rotation, translation, warp
from roofpin.scripts.town import make_town


def test_a_placed_photo_suggests_the_pose_of_another_from_its_folder_only():
    image = own_grid(as_patch(make_town(0, (2, 3)).image, 0.25))
    size = np.array([400, 300])
    first, second = translation(100, 100), translation(260, 90) @ rotation(0.5)
    placed, photo = (warp(image.rgb, matrix, size) for matrix in (first, second))
    neighbours.remember("flight/1.jpg", placed, Pose(first, size, 2.0), image)

    (pose,) = neighbours.suggested_poses("flight/2.jpg", photo, image)
    assert project(pose.matrix, size / 2) == pytest.approx(project(second, size / 2), abs=2)
    assert neighbours.suggested_poses("other/2.jpg", photo, image) == []
    assert neighbours.suggested_poses("flight/3.jpg", np.zeros_like(photo), image) == []
