"""Each fault gets one clear sentence and leaves no file, and the next run works."""

import shutil
import struct
import zlib

import numpy as np
import psutil
import pytest
from osgeo import gdal
from PIL import Image
from qgis.core import QgsCoordinateTransformContext, QgsProcessingFeedback, QgsRasterLayer

from roofpin.gis.engine import ENGINE
from roofpin.gis.imagery import open_imagery
from roofpin.scripts.town import CORNER, EPSG, Town
from support.locate import cut_short, iou


def test_a_truncated_photo(scene, refuses, tmp_path):
    refuses("half.jpg is not a complete", PHOTO=cut_short(scene.photo, tmp_path / "half.jpg"))


def test_a_missing_photo_and_one_that_is_no_photo(scene, refuses, tmp_path):
    refuses("gone.jpg cannot be opened", PHOTO=tmp_path / "gone.jpg")
    refuses("footprints.gpkg is not a complete JPEG", PHOTO=scene.footprints)


def test_a_photo_above_the_limit_is_refused_from_its_header(refuses, tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 30_000, 20_000, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    refuses("600 megapixels and the limit is 250", PHOTO=tmp_path / "huge.png")


def test_a_search_area_above_the_limit(scene, refuses, tmp_path):
    wide = tmp_path / "wide.vrt"
    gdal.BuildVRT(wide, [scene.imagery], outputBounds=[*CORNER, *CORNER + 50_000])
    refuses("50.0 km across and the limit is 4 km", IMAGERY=wide, PHOTO=scene.tagged("bare", None))
    assert iou(scene.locate(IMAGERY=wide)[0], scene.roof) > 0.85  # the position narrows it


def test_a_search_area_without_imagery(refuses):
    refuses("lies outside town", EXTENT=f"0,100,0,100 [EPSG:{EPSG}]")


def test_truncated_imagery(scene, refuses, tmp_path):
    refuses("could not be read", IMAGERY=cut_short(scene.imagery, tmp_path / "half.tif"))


def test_kept_pixels_are_not_used_for_imagery_that_may_have_changed(scene, tmp_path):
    def stamp(layer):
        return open_imagery(layer, QgsCoordinateTransformContext()).stamp

    path = str(shutil.copy(scene.imagery, tmp_path))
    before = stamp(layer := QgsRasterLayer(path))
    assert stamp(QgsRasterLayer(path)) == before != ""
    layer.renderer().setRedBand(2)
    assert stamp(layer) != before
    with gdal.Open(path, gdal.GA_Update) as raster:
        raster.GetRasterBand(1).Fill(9)
    assert stamp(QgsRasterLayer(path)) != before
    gdal.BuildVRT(tmp_path / "mosaic.vrt", [path])
    assert stamp(QgsRasterLayer(str(tmp_path / "mosaic.vrt"))) == ""


@pytest.mark.parametrize("text", ["", "12", "1,2,3", "a,b", "1,2;;3,4"])
def test_clicks_that_are_not_pairs(refuses, text):
    refuses("x,y;x,y", CLICKS=text)


@pytest.mark.parametrize("text", ["900,10", "10,-5", "nan,1"])
def test_a_click_outside_the_photo(refuses, text):
    refuses("outside the photo, which is 800 by 600", CLICKS=text)


def test_outputs_never_replace_inputs(scene, refuses):
    refuses("would replace", OUTPUT_MASK=scene.imagery)
    refuses("would replace", FOOTPRINTS=scene.footprints, OUTPUT=scene.footprints)


def test_the_engine_killed_in_mid_run(scene, refuses):
    class Killer(QgsProcessingFeedback):
        def setProgressText(self, text):
            if ENGINE.pid:
                psutil.Process(ENGINE.pid).kill()

    refuses("stopped unexpectedly", Killer(), PHOTO=scene.tagged("new", scene.shot.spoiled(5, 5)))
    assert iou(scene.locate()[0], scene.roof) > 0.85


@pytest.mark.parametrize("view", ["drone", "ground"])
@pytest.mark.parametrize("size", [(1, 1), (900, 3), (64, 48)])
def test_a_photo_of_nothing_is_never_found(scene, tmp_path, view, size):
    Image.new("RGB", size, "grey").save(tmp_path / "blank.png")
    features = scene.locate(PHOTO=tmp_path / "blank.png", CLICKS="0,0", VIEW=view, CANDIDATES=1)
    assert "found" not in [feature["rp_verdict"] for feature in features]


def test_blank_imagery_gives_no_confident_match(scene, tmp_path):
    town = scene.town
    blank = Town(np.full_like(town.image, 90), town.resolution, town.roofs, town.rows)
    features = scene.locate(IMAGERY=blank.write_image(tmp_path / "blank.tif"), CANDIDATES=1)
    assert "found" not in [feature["rp_verdict"] for feature in features]
