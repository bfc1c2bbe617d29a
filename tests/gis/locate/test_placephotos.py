"""Placing a folder of the synthetic town's photos, and placing one by matched points."""

import shutil
import subprocess

import geopandas
import numpy as np
import pytest
import shapely
from qgis.core import QgsGeometry, QgsProcessingException, QgsVectorLayer

import roofpin
from roofpin.core.api.align import Shapes
from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.api.placements import PlaceByPoints, PlacePhoto, SeeFootprints
from roofpin.gis.engine import ENGINE
from roofpin.gis.locate import placed
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from support.command import COMMAND
from support.locate import Listener, cut_short, shape_of
from support.processing import run


@pytest.fixture(scope="module")
def folder(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    (folder / "day 2").mkdir()
    shutil.copy(scene.photo, folder / "1.jpg")
    cut_short(scene.photo, folder / "2 cut.jpg")
    shot = Shot.from_the_air(scene.roof, heading=300, pitch=-80)
    write_photo(folder / "day 2" / "3.jpg", render(scene.town, shot), shot.spoiled(8, 10))
    street = Shot.from_the_street(scene.roof, panorama=True)
    write_photo(folder / "day 2" / "4 street.jpg", render(scene.town, street), street)
    return folder


def place(scene, folder, output, feedback=None):
    outputs = run(
        "placephotos",
        feedback,
        FOLDER=folder,
        IMAGERY=scene.imagery,
        FOOTPRINTS=scene.footprints,
        ID_FIELD="bid",
        OUTPUT=output / "photos.gpkg",
        OUTPUT_LINKS=output / "links.gpkg",
    )
    return [list(QgsVectorLayer(outputs[key]).getFeatures()) for key in ("OUTPUT", "OUTPUT_LINKS")]


def test_a_folder_is_placed_past_a_bad_photo_and_an_interruption(
    scene, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(placed, "profile_folder", lambda: tmp_path / "profile")
    asked, submit = [], ENGINE.submit

    def interrupt_once(request):
        if isinstance(request, PlacePhoto):
            asked.append(request.search.photo.rpartition("/")[2])
            if asked == ["1.jpg", "3.jpg"]:
                raise CancelledError("Cancelled.")
        return submit(request)

    monkeypatch.setattr(ENGINE, "submit", interrupt_once)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        place(scene, folder, tmp_path)
    assert not (tmp_path / "photos.gpkg").exists()
    photos, links = place(scene, folder, tmp_path, listener := Listener())
    assert asked == ["1.jpg", "3.jpg", "3.jpg", "4 street.jpg"]

    verdicts = ["found", "failed", "found", "street photo or panorama"]
    assert [photo["rp_verdict"] for photo in photos] == verdicts
    assert [photo.geometry().isEmpty() for photo in photos] == [False, True, False, True]
    assert "2 cut.jpg was not placed" in listener.heard
    assert shape_of(photos[0].geometry()).contains(scene.roof)
    first = {one["rp_src_id"]: one for one in links if one["rp_photo"] == str(folder / "1.jpg")}
    for roof in (central_roof(scene.town, rank) for rank in range(3)):
        link = first[scene.number_of(roof)]
        assert (
            np.hypot(*np.subtract((link["rp_px"], link["rp_py"]), scene.shot.click_on(roof))) < 40
        )

    # The library reads the same pixels, so it can go on from the same cache.
    cache = tmp_path / "profile" / "placements"
    options = {"footprints": scene.footprints, "id_field": "bid", "cache": cache}
    with pytest.warns(UserWarning, match="2 cut.jpg"):
        frames = roofpin.place_photos(folder, scene.imagery, **options)
    assert frames[0]["rp_verdict"].tolist() == verdicts
    assert sorted(frames[1]["rp_px"]) == pytest.approx(sorted(one["rp_px"] for one in links))

    both = tmp_path / "both.gpkg"
    arguments = [folder, scene.imagery, both, "--output-links", f"{both}|layername=links"]
    arguments += ["--footprints", scene.footprints, "--id-field", "bid", "--cache", cache]
    done = subprocess.run([*COMMAND, "placephotos", *arguments], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith("Placed 2 of 4 photos"), done.stderr
    for name, frame in zip(("both", "links"), frames):
        written = geopandas.read_file(both, layer=name)
        assert written.to_wkt().fillna("").equals(frame.to_wkt().fillna(""))


def test_a_folder_without_photos_is_refused(scene, tmp_path):
    with pytest.raises(QgsProcessingException, match="holds no JPEG"):
        place(scene, tmp_path, tmp_path)


def points_of(shot, clicks):
    """The clicks, and the ground that each one's ray meets."""
    rays = shot.rays().reshape(*shot.size[::-1], 3)[[y for _, y in clicks], [x for x, _ in clicks]]
    return np.array(clicks, float), shot.place - shot.height * rays[:, :2] / rays[:, 2:]


CLICKS = [(100, 250), (700, 260), (650, 550), (120, 500)]


def test_four_points_place_a_photo_that_shows_the_horizon():
    shot = Shot((500_000.0, 4_100_000.0), 60, heading=0, pitch=-20)
    clicks, places = points_of(shot, [*CLICKS, (400, 400)])
    placement = ENGINE.call(PlaceByPoints(shot.size, clicks[:4], places[:4]))
    assert placement.place_of((400, 400)) == pytest.approx(places[4], abs=0.01)
    assert placement.place_of((400, 10)) is None

    ahead = shapely.Point(places[4]).buffer(5)
    behind = shapely.Point(shot.place[0], shot.place[1] - 400).buffer(100)
    (seen,) = ENGINE.call(SeeFootprints([placement], Shapes.of([behind.wkb, b"", ahead.wkb])))
    assert [glimpse.footprint for glimpse in seen] == [2]
    assert seen[0].middle == pytest.approx((400, 400), abs=1)


@pytest.mark.parametrize("order", [[1, 0, 2, 3], [1, 0, 3, 2], [0, 0, 0, 0], [0, 1, 2, 3, 0]])
def test_points_that_are_mixed_up_place_nothing(order):
    shot = Shot((500_000.0, 4_100_000.0), 60, heading=40, pitch=-70)
    clicks, places = points_of(shot, [*CLICKS, (400, 400)])
    with pytest.raises(InputError, match="points"):
        ENGINE.call(PlaceByPoints(shot.size, clicks[: len(order)], places[order]))


def test_the_best_view_of_a_building_comes_first():
    def from_above(east, height):
        shot = Shot((500_000.0 + east, 4_100_000.0), height, heading=0, pitch=-90)
        return ENGINE.call(PlaceByPoints(shot.size, *points_of(shot, CLICKS)))

    views = {"far": (0, 200), "cut": (40, 60), "near": (5, 60), "elsewhere": (900, 60)}
    building = QgsGeometry.fromWkt(shapely.Point(500_000, 4_100_000).buffer(8).wkt)
    placements = {name: from_above(*view) for name, view in views.items()}
    assert placed.photos_showing(building, placements) == ["near", "far", "cut"]
