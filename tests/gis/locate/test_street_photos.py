import functools

import pytest
import shapely

from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import write_footprints
from support.locate import Listener, clicks, iou


@pytest.fixture(scope="module")
def locate(scene):
    house = central_roof(scene.town, 2)
    pixels = functools.cache(lambda shot: render(scene.town, shot))

    def locate(errors, panorama=False, feedback=None, **parameters):
        shot = Shot.from_the_street(house, panorama)
        recorded = errors and shot.spoiled(*errors)
        photo = write_photo(scene.folder / f"{errors}{panorama}.jpg", pixels(shot), recorded)
        return scene.locate(
            feedback, PHOTO=photo, CLICKS=clicks(shot.click_on(house)), **parameters
        )

    locate.house = house
    return locate


@pytest.mark.parametrize("panorama", [False, True])
def test_the_ray_stops_at_the_first_footprint(scene, locate, panorama):
    best = locate((0, 0), panorama, FOOTPRINTS=scene.footprints, ID_FIELD="bid")[0]
    assert best["rp_view"] == "ground"
    assert best["rp_src_id"] == scene.number_of(locate.house)
    assert iou(best, locate.house) > 0.8


def test_a_footprint_in_the_way_is_the_one_named(scene, locate, tmp_path):
    street = shapely.Point(Shot.from_the_street(locate.house).place)
    x, y = shapely.get_coordinates(shapely.MultiPoint([street, locate.house.centroid]).centroid)[0]
    wall = shapely.box(x - 12, y - 2, x + 12, y + 2)
    footprints = write_footprints(tmp_path / "walled.gpkg", [locate.house, wall])
    features = locate((0, 0), FOOTPRINTS=footprints, ID_FIELD="bid", SEGMENTER="none")
    assert features[0]["rp_src_id"] == 1


@pytest.mark.parametrize("panorama", [False, True])
def test_a_spoiled_pose_keeps_the_house_among_the_candidates(scene, locate, panorama):
    features = locate((10, 20), panorama, FOOTPRINTS=scene.footprints, ID_FIELD="bid")
    assert scene.number_of(locate.house) in [f["rp_src_id"] for f in features]


def test_without_footprints_the_objects_along_the_ray_are_ranked(locate):
    assert iou(locate((0, 0))[0], locate.house) > 0.5


def test_without_a_pose_it_says_that_it_guesses(locate):
    listener = Listener()
    features = locate(None, feedback=listener)
    assert {(f["rp_view"], f["rp_verdict"]) for f in features} == {("ground", "guess")}
    assert "a guess" in listener.heard
