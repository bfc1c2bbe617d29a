import numpy as np
import pytest
from PIL import Image

from roofpin.core.api.locate import Camera, Models, PhotoSearch, View
from roofpin.core.engine.job import Job
from roofpin.core.imagery import own_grid
from roofpin.core.locate import placing
from roofpin.core.locate.neighbours import Neighbour, overlapping_neighbours
from roofpin.core.locate.photos import Photo
from roofpin.core.locate.pose_search import PhotoFeatures
from roofpin.core.locate.service import overhead_for
from roofpin.core.locate.windows import as_patch
from roofpin.core.vision.pictures import project, rotation, translation, warp
from roofpin.scripts.town import make_town

SIZE = np.array([400, 300])
FIRST, SECOND = translation(100, 100), translation(260, 90) @ rotation(0.5)


@pytest.fixture(scope="module")
def ground():
    return make_town(0, (1, 2)).image


def test_only_the_photos_just_before_and_after_are_guides(ground, tmp_path):
    for name in ("1.png", "4.png", "5.png"):
        Image.fromarray(warp(ground, FIRST, SIZE)).save(tmp_path / name)
    (tmp_path / "2 broken.jpg").write_text("not a photo")
    (tmp_path / "3.txt").write_text("nor this")
    ours = warp(ground, SECOND, SIZE)

    (neighbour,) = overlapping_neighbours(tmp_path / "3.png", ours)
    middle = project(FIRST @ neighbour.from_ours, SIZE / 2)
    assert middle == pytest.approx(project(SECOND, SIZE / 2), abs=2)
    assert not list(overlapping_neighbours(tmp_path / "3.png", np.zeros_like(ours)))
    assert not list(overlapping_neighbours(tmp_path / "gone" / "3.png", ours))


def test_a_weak_photo_is_guided_by_a_later_one_that_was_never_opened(ground, tmp_path, monkeypatch):
    Image.fromarray(warp(ground, FIRST, SIZE)).save(tmp_path / "2.png")
    path, patch = str(tmp_path / "1.png"), as_patch(ground, 0.25)
    search = PhotoSearch(path, View.DRONE, Camera(), None, patch, (0, 0, 0, 0), Models())
    overhead = overhead_for(search, Job())
    weak, search_poses = (
        PhotoFeatures(warp(ground, SECOND, SIZE), overhead.encoder),
        placing.search_poses,
    )
    monkeypatch.setattr(
        placing, "search_poses", lambda photo, *a: [] if photo is weak else search_poses(photo, *a)
    )
    poses = placing.place_photo(search, Camera(), weak, overhead, Job())
    assert placing.evidence(poses) >= placing.CONFIDENT
    assert project(poses[0].matrix, SIZE / 2) == pytest.approx(project(SECOND, SIZE / 2), abs=8)


def test_a_neighbours_position_is_reckoned_from_ours(ground):
    image = own_grid(as_patch(ground, 0.25))
    photo = Photo((1, 1), ground, ground, Camera((10.001, 60.001)), View.DRONE)
    station = Neighbour(photo, np.eye(3)).station(Camera((10, 60)), (100, -100), image)
    assert 0.25 * np.subtract(station, (100, -100)) == pytest.approx((55.8, 111.4), abs=0.5)
