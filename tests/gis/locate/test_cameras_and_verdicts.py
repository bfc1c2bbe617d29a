import dataclasses
import json

import cv2
import numpy as np
import pytest
import shapely
from osgeo import gdal
from PIL import ExifTags, Image
from qgis.core import QgsVectorLayer

from roofpin.core.geometry import rasterise
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import CORNER, write_footprints
from support.data import DATA, needs_data
from support.locate import Listener, clicks, iou
from support.processing import run


def without(scene, ground, path):
    """The imagery with no data over a piece of ground."""
    town = scene.town
    west, south, east, north = (
        ((np.reshape(ground.bounds, (2, 2)) - CORNER) / town.resolution).astype(int).ravel()
    )
    image = np.maximum(town.image, 1)
    image[::-1][max(south, 0) : north, max(west, 0) : east] = 0
    whole = dataclasses.replace(town, image=image).write_image(path.with_name("whole.tif"))
    gdal.Translate(path, whole, noData=0)
    return path


def test_the_picture_shows_that_a_compact_was_flown(scene, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Canon"
    Image.fromarray(scene.pixels).save(tmp_path / "compact.jpg", exif=exif)
    best = scene.locate(PHOTO=tmp_path / "compact.jpg")[0]
    assert (best["rp_view"], best["rp_verdict"]) == ("drone", "found")
    assert iou(best, scene.roof) > 0.85


def test_a_drones_panorama_is_seen_from_above(scene, tmp_path):
    roof = central_roof(scene.town, 1)
    x, y = roof.centroid.coords[0]
    shot = Shot((x - 35, y - 20), 50, 70, 0, (1600, 800), panorama=True)
    with Image.open(write_photo(tmp_path / "a.jpg", render(scene.town, shot), shot)) as image:
        xmp = image.info["xmp"].replace(b"/>", b' drone-dji:RelativeAltitude="+50"/>')
        image.save(tmp_path / "sphere.jpg", exif=image.getexif(), xmp=xmp, quality=92)
    listener, sky = Listener(), (800, 300)
    features = scene.locate(
        listener, PHOTO=tmp_path / "sphere.jpg", CLICKS=clicks(shot.click_on(roof), sky)
    )
    assert features[0]["rp_view"] == "drone"
    assert iou(features[0], roof) > 0.8
    assert {feature["rp_click"] for feature in features} == {1}
    assert "Click 2: the click is too near the horizon" in listener.heard


def test_a_click_on_no_data_says_so_and_gives_no_outline(scene, tmp_path):
    listener = Listener()
    imagery = without(scene, scene.roof.buffer(6), tmp_path / "hole.tif")
    assert scene.locate(listener, IMAGERY=imagery) == []
    assert "Click 1: what was clicked lies off the imagery" in listener.heard


@pytest.mark.parametrize("has_footprints", [False, True])
def test_a_street_ray_into_no_data_says_so(scene, tmp_path, has_footprints):
    shot, listener = Shot.from_the_street(scene.roof), Listener()
    ahead = np.add(shot.place, (0, 62 * np.sign(scene.roof.centroid.y - shot.place[1])))
    features = scene.locate(
        listener,
        PHOTO=write_photo(tmp_path / "street.jpg", render(scene.town, shot), shot),
        CLICKS=clicks(shot.click_on(scene.roof)),
        IMAGERY=without(scene, shapely.Point(ahead).buffer(60), tmp_path / "edge.tif"),
        FOOTPRINTS=scene.footprints if has_footprints else None,
    )
    assert features == []
    assert "off the imagery" in listener.heard


def test_a_building_that_has_gone_is_not_found_and_its_neighbour_is(scene, tmp_path):
    town = scene.town
    top_left = np.add(CORNER, (0, len(town.image) * town.resolution))
    plot = rasterise(
        scene.roof.buffer(3), town.image.shape, top_left, (town.resolution, -town.resolution)
    )
    image = cv2.inpaint(town.image, np.uint8(plot), 5, cv2.INPAINT_TELEA)
    features = scene.locate(
        IMAGERY=dataclasses.replace(town, image=image).write_image(tmp_path / "later.tif"),
        CLICKS=clicks(scene.click, scene.shot.click_on(central_roof(town, 1))),
        CANDIDATES=1,
    )
    assert [feature["rp_verdict"] for feature in features] == ["guess", "found"]


def test_a_mere_box_is_never_found(scene):
    assert scene.locate(SEGMENTER="none")[0]["rp_verdict"] == "guess"


def test_footprints_that_lie_elsewhere_are_refused(scene, refuses):
    far = write_footprints(scene.folder / "far.gpkg", [shapely.box(0, 0, 10, 10)])
    refuses("far has no polygons near the search area", FOOTPRINTS=far)


def test_a_position_far_from_the_imagery_is_mentioned_and_not_used(scene):
    listener, far = Listener(), scene.tagged("far", scene.shot.spoiled(50_000, 0))
    assert iou(scene.locate(listener, PHOTO=far)[0], scene.roof) > 0.85
    assert "is far from the search area" in listener.heard


@needs_data
@pytest.mark.parametrize(("name", "photo"), [("lewis_arena", "img_4120"), ("cvusa_25", "pano")])
def test_real_photos_with_their_tags(tmp_path, name, photo):
    place = DATA / "posed" / name
    queries = [q for q in json.loads((place / "queries.json").read_text()) if photo in q["photo"]]
    output = run(
        "locate",
        PHOTO=place / queries[0]["photo"],
        CLICKS=clicks(*(query["click"] for query in queries)),
        IMAGERY=place / "reference.tif",
        CANDIDATES=1,
        OUTPUT=tmp_path / "located.gpkg",
    )["OUTPUT"]
    to_pixels = gdal.InvGeoTransform(
        gdal.Info(place / "reference.tif", format="json")["geoTransform"]
    )
    features = list(QgsVectorLayer(output).getFeatures())
    assert len(features) == len(queries)
    for feature, query in zip(features, queries):
        middle = gdal.ApplyGeoTransform(to_pixels, *feature.geometry().centroid().asPoint())
        assert shapely.box(*query["target_box"]).contains(shapely.Point(middle))
