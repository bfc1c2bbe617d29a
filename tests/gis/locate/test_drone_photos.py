import dataclasses

import numpy as np
import pytest
import shapely
from osgeo import gdal
from PIL import ExifTags, Image
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
    QgsRasterLayer,
)

from roofpin.core import geometry
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import EPSG, make_town
from support.locate import Listener, clicks, iou, shape_of
from support.map_server import serving

TOWN_CRS = QgsCoordinateReferenceSystem(f"EPSG:{EPSG}")


def reprojected(feature, source, target):
    shape = feature.geometry()
    crss = map(QgsCoordinateReferenceSystem, (source, target))
    shape.transform(QgsCoordinateTransform(*crss, QgsProject.instance()))
    return shape_of(shape)


def test_a_click_gives_the_roof_despite_a_spoiled_pose(scene):
    listener = Listener()
    features = scene.locate(listener)
    best = features[0]
    assert iou(best, scene.roof) > 0.85
    assert [f["rp_rank"] for f in features] == [1, 2, 3][: len(features)]
    assert (best["rp_view"], best["rp_method"], best["rp_verdict"]) == ("drone", "match", "found")
    assert {f["rp_verdict"] for f in features[1:]} <= {"guess"}
    assert (best["rp_px"], best["rp_py"]) == scene.click
    assert best["rp_photo"] == str(scene.photo)
    assert best["rp_area_m2"] == pytest.approx(scene.roof.area, rel=0.15)
    middle = reprojected(best, TOWN_CRS, "EPSG:4326").centroid
    assert (best["rp_lon"], best["rp_lat"]) == pytest.approx((middle.x, middle.y), abs=1e-6)
    assert "View: drone. Method: match." in listener.heard


def test_outlines_are_valid_and_without_stairs(scene):
    outline = shape_of(scene.locate(CANDIDATES=1)[0].geometry())
    assert outline.is_valid
    assert len(outline.exterior.coords) == len(scene.roof.exterior.coords)
    assert outline.length < 1.1 * scene.roof.length


def test_one_registration_serves_every_click_and_each_names_its_footprint(scene, tmp_path):
    scene.locate()
    roofs = [central_roof(scene.town, rank) for rank in range(3)]
    listener = Listener()
    features = scene.locate(
        listener,
        CLICKS=clicks(*map(scene.shot.click_on, roofs)),
        CANDIDATES=1,
        FOOTPRINTS=scene.footprints,
        ID_FIELD="bid",
        OUTPUT_MASK=tmp_path / "mask.tif",
    )
    assert "Placing the photo" not in listener.heard
    assert [f["rp_click"] for f in features] == [1, 2, 3]
    assert [f["rp_src_id"] for f in features] == [scene.number_of(roof) for roof in roofs]

    with gdal.Open(tmp_path / "mask.tif") as mask:
        left, step, _, top, _, _ = mask.GetGeoTransform()
        assert mask.GetSpatialRef().GetAuthorityCode(None) == str(EPSG)
        values = mask.ReadAsArray()
    assert step == scene.town.resolution
    for number, roof in enumerate(roofs, 1):
        rows, columns = np.nonzero(values == number)
        on_roof = shapely.contains_xy(
            roof, left + (columns + 0.5) * step, top - (rows + 0.5) * step
        )
        assert on_roof.mean() > 0.85
        assert on_roof.sum() * step**2 > 0.8 * roof.area


def test_tags_that_are_plainly_wrong_are_overruled(scene):
    wrong = dataclasses.replace(scene.shot, heading=300, height=25, pitch=-90)
    assert iou(scene.locate(PHOTO=scene.tagged("wrong", wrong))[0], scene.roof) > 0.85


def test_clicks_are_in_the_upright_photo(scene, tmp_path):
    with Image.open(scene.photo) as upright:
        exif = upright.getexif()
        exif[ExifTags.Base.Orientation] = 6
        sideways = upright.transpose(Image.Transpose.ROTATE_90)
        sideways.save(tmp_path / "sideways.jpg", exif=exif, xmp=upright.info["xmp"])
    assert iou(scene.locate(PHOTO=tmp_path / "sideways.jpg")[0], scene.roof) > 0.85


def test_a_photo_of_another_town_is_no_confident_match(scene, tmp_path):
    other = make_town(5, (2, 3))
    pixels = render(other, Shot.from_the_air(central_roof(other), heading=40))
    listener = Listener()
    features = scene.locate(listener, PHOTO=write_photo(tmp_path / "other.jpg", pixels))
    assert {f["rp_verdict"] for f in features} == {"no confident match"}
    assert features[0]["rp_score"] < 0.5
    assert "no confident match" in listener.heard


def test_without_a_segmenter_the_result_is_a_box(scene):
    box = shape_of(scene.locate(SEGMENTER="none")[0].geometry())
    assert box.area == pytest.approx(box.envelope.area)
    assert geometry.iou(box, scene.roof.envelope) > 0.25


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_imagery_in_other_units_gives_the_same_roof(scene, tmp_path, crs):
    warped = tmp_path / "warped.tif"
    gdal.Warp(warped, scene.imagery, dstSRS=crs, resampleAlg="cubic", dstAlpha=True)
    usual, best = scene.locate()[0], scene.locate(IMAGERY=warped)[0]
    found = geometry.iou(reprojected(best, crs, TOWN_CRS), scene.roof)
    assert found == pytest.approx(iou(usual, scene.roof), abs=0.02)
    assert best["rp_area_m2"] == pytest.approx(usual["rp_area_m2"], rel=0.05)


def test_a_terrace_is_tied_to_the_unit_that_was_clicked(scene):
    town = scene.town
    units = town.roofs[np.bincount(town.rows)[town.rows] == 3]
    nearest = units[shapely.distance(units, scene.roof).argmin()]
    terrace = town.roofs[town.rows == town.rows[scene.number_of(nearest)]]
    shot = Shot.from_the_air(terrace[1], heading=20, pitch=-75)
    features = scene.locate(
        PHOTO=write_photo(scene.folder / "terrace.jpg", render(town, shot), shot.spoiled(10, 20)),
        CLICKS=clicks(*map(shot.click_on, terrace)),
        CANDIDATES=1,
        FOOTPRINTS=scene.footprints,
        ID_FIELD="bid",
    )
    assert [f["rp_src_id"] for f in features] == [scene.number_of(unit) for unit in terrace]


def test_on_a_tile_service(scene):
    listener = Listener()
    with serving(scene.imagery) as server:
        source = f"type=xyz&url={server}/good/{{z}}/{{x}}/{{y}}&zmax=20"
        best = scene.locate(listener, IMAGERY=QgsRasterLayer(source, "Tiles", "wms"))[0]
    assert geometry.iou(reprojected(best, "EPSG:3857", TOWN_CRS), scene.roof) > 0.8
    assert "Reading Tiles at zoom" in listener.heard
