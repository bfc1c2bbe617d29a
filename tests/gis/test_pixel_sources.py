"""QGIS's sources of pixels, and that the library's gives the same."""

import shutil
import socket
import time
import urllib.request

import numpy as np
import pytest
import rasterio
from osgeo import gdal
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRasterTransparency,
)
from rasterio.transform import Affine

from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.pipeline.extent import Extent
from roofpin.core.pipeline.work import Reporter, Work
from roofpin.core.standalone.rasters import open_raster
from roofpin.gis import imagery as layers
from roofpin.scripts.town import CORNER
from support.data import DATA, needs_data
from support.map_server import HALF_WORLD, serving
from support.rasters import JPEG, PIXEL, photograph, whole, write

TURNED = Affine.translation(*CORNER) @ Affine.rotation(30) @ Affine.scale(PIXEL, -PIXEL)


def opened(source, provider="gdal"):
    layer = source if hasattr(source, "crs") else QgsRasterLayer(str(source), "Pixels", provider)
    return layers.open_imagery(layer, QgsCoordinateTransformContext())


def collared(pixels, fill=0):
    pixels[:, :, :100] = fill
    return pixels


def masked(path):
    with rasterio.open(write(path, photograph()), "r+") as raster:
        raster.write_mask(collared(photograph(bands=1))[0] > 0)


def paletted(path):
    with rasterio.open(write(path, photograph(bands=1)), "r+") as raster:
        raster.write_colormap(1, {n: (n, 255 - n, n * 7 % 256) for n in range(256)})


FILES = {
    "plain": lambda path: write(path, photograph()),
    "JPEG": lambda path: write(path, collared(photograph(1203, 1101)), **JPEG),
    "COG": lambda path: write(path, photograph(1203, 1101), driver="COG"),
    "16-bit": lambda path: write(path, collared(photograph() * np.uint16(9))),
    "float": lambda path: write(path, collared(photograph() / 7, -9999), nodata=-9999),
    "one band": lambda path: write(path, photograph(bands=1)),
    "two bands": lambda path: write(path, photograph(bands=2)),
    "infrared as alpha": lambda path: write(path, photograph(bands=4)),
    "alpha": lambda path: write(path, np.vstack([photograph(), collared(photograph()[:1] | 255)])),
    "mask": masked,
    "palette": paletted,
    "turned": lambda path: write(path, photograph(), transform=TURNED),
}


def assert_same_in_both(path, resolutions):
    in_qgis = opened(path)
    with open_raster(path) as in_library:
        for resolution in resolutions:
            assert np.array_equal(whole(in_qgis, resolution), whole(in_library, resolution))
    assert in_qgis.extent == in_library.extent


@pytest.mark.parametrize("form", FILES)
def test_both_front_ends_get_the_same_pixels(tmp_path, form):
    FILES[form](tmp_path / "a.tif")
    assert_same_in_both(tmp_path / "a.tif", PIXEL * np.array([1, 2, 3, 5, 9]))


@needs_data
def test_both_front_ends_get_the_same_pixels_of_real_scenes():
    for path in [*DATA.glob("align/*/image.tif"), *DATA.glob("misaligned/*/image.tif")]:
        assert_same_in_both(path, [0.3])


@pytest.mark.parametrize("form", [form for form in FILES if form != "turned"])
def test_a_provider_gives_what_its_file_does(tmp_path, monkeypatch, form):
    FILES[form](tmp_path / "a.tif")
    direct = whole(opened(tmp_path / "a.tif"))
    monkeypatch.setattr(layers, "dataset_of", lambda layer: None)
    assert np.array_equal(whole(opened(tmp_path / "a.tif")), direct)


def test_a_raster_placed_by_control_points(tmp_path):
    path = write(tmp_path / "a.tif", photograph())
    points = [
        gdal.GCP(CORNER[0] + x * PIXEL, CORNER[1] + (600 - y) * PIXEL, 0, x, y)
        for x, y in ((0, 0), (700, 0), (0, 600))
    ]
    gdal.Translate(tmp_path / "b.tif", path, GCPs=points, outputSRS=opened(path).crs.authid())
    assert np.array_equal(whole(opened(tmp_path / "b.tif")), whole(opened(path)))
    with pytest.raises(InputError, match="control points"), open_raster(tmp_path / "b.tif"):
        pass


def test_what_the_user_made_transparent_is_no_imagery(tmp_path):
    pixels = photograph()
    pixels[:, :5], pixels[:, 5:10], pixels[:, 10:15] = 1, 2, 3
    layer = QgsRasterLayer(str(write(tmp_path / "a.tif", pixels, nodata=3)))
    for band in (1, 2, 3):
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(1, 1)])
        layer.dataProvider().setUseSourceNoDataValue(band, False)
    transparency = QgsRasterTransparency()
    transparency.initializeTransparentPixelList(2, 2, 2)
    layer.renderer().setRasterTransparency(transparency)
    blank = whole(opened(layer))[..., 3] == 0
    assert blank[:10].all()
    assert not blank[10:].any()


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def lacking_a_sheet(folder):
    sheets = [write(folder / f"{name}.tif", photograph()) for name in "ab"]
    gdal.BuildVRT(folder / "mosaic.vrt", sheets).Close()
    sheets[1].unlink()
    return folder / "mosaic.vrt"


DAMAGED = {
    "GeoTIFF": lambda folder: cut_short(write(folder / "a.tif", photograph())),
    "JPEG in GeoTIFF": lambda folder: cut_short(write(folder / "a.tif", photograph(), **JPEG)),
    "JPEG": lambda folder: cut_short(write(folder / "a.jpg", photograph(), driver="JPEG")),
    "mosaic": lacking_a_sheet,
}


@pytest.mark.parametrize("form", DAMAGED)
def test_damage_is_not_taken_for_blank_ground(tmp_path, form):
    with gdal.config_option("GDAL_PAM_ENABLED", "YES", thread_local=False):
        path = DAMAGED[form](tmp_path)
        in_qgis = opened(path)
        for _ in range(2):  # a review reads on after an error
            with pytest.raises(InputError, match="could not be read"):
                whole(in_qgis)
        with pytest.raises(InputError, match="could not be read"), open_raster(path) as imagery:
            whole(imagery)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A GeoTIFF, its server's address, and a window in Web Mercator."""
    path = write(tmp_path_factory.mktemp("served") / "a.tif", photograph(), tiled=True)
    west, _, _, north, _, _ = gdal.Warp(
        "", path, format="VRT", dstSRS="EPSG:3857"
    ).GetGeoTransform()
    with serving(path) as address:
        yield path, address, Extent(west + 30, north - 200, west + 330, north - 30)


def tiles(address):
    return opened(f"type=xyz&url={address}/{{z}}/{{x}}/{{y}}&zmax=18", "wms")


@pytest.mark.parametrize("behaviour", ["absent", "empty"])
def test_a_tile_that_the_server_lacks_is_no_imagery(served, behaviour):
    _, address, window = served
    assert (
        0.3 < (tiles(f"{address}/{behaviour}").read(window, PIXEL).pixels[..., 3] > 0).mean() < 0.7
    )


@pytest.mark.parametrize("behaviour", ["broken", "page", "disguised"])
def test_an_error_in_place_of_a_tile_is_an_error(served, behaviour):
    _, address, window = served
    with pytest.raises(InputError, match="Part of Pixels could not be read"):
        tiles(f"{address}/{behaviour}").read(window, PIXEL)


def test_a_tile_that_a_folder_lacks_is_no_imagery(served, tmp_path):
    _, address, window = served
    x, y = ((np.multiply(window.centre, [1, -1]) / HALF_WORLD + 1) * 2**17).astype(int)
    (tile := tmp_path / f"18/{x}/{y}").parent.mkdir(parents=True)
    with urllib.request.urlopen(f"{address}/good/18/{x}/{y}") as reply:
        tile.write_bytes(reply.read())
    shown = tiles(tmp_path.as_uri()).read(window, PIXEL).pixels[..., 3] > 0
    assert 0.2 < shown.mean() < 0.5
    (tmp_path / f"18/{x}/{y - 1}").write_text("<html>Not found</html>")
    (tmp_path / f"18/{x}/{y + 1}").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="could not be read"):
        tiles(tmp_path.as_uri()).read(window, PIXEL)


class Impatient(Reporter):
    def __init__(self):
        self.cancels_at = time.monotonic() + 0.3

    def is_cancelled(self):
        return time.monotonic() > self.cancels_at


def assert_cancels(imagery, window):
    reporter = Impatient()
    with pytest.raises(CancelledError):
        imagery.read(window, PIXEL, Work(None, reporter))
    assert time.monotonic() - reporter.cancels_at < 2


def test_cancel_ends_the_wait_for_a_tile_server(served):
    with socket.create_server(("127.0.0.1", 0), backlog=200) as silent:
        assert_cancels(tiles(f"http://127.0.0.1:{silent.getsockname()[1]}"), served[2])


def test_cancel_ends_the_wait_for_a_file_on_a_server(served):
    path, address, _ = served
    with open_raster(f"{address}/stalled/{path.name}") as imagery:
        assert_cancels(imagery, imagery.extent)
        assert_cancels(imagery, imagery.extent)


def test_cancel_ends_the_wait_for_a_layer_on_a_server(tmp_path):
    path = write(tmp_path / "a.tif", photograph(), tiled=True)
    gdal.Translate(tmp_path / "a.vrt", path).Close()
    layer = QgsRasterLayer(str(tmp_path / "a.vrt"))  # QGIS itself reads pixels as it opens one
    with serving(shutil.copy(path, tmp_path / "b.tif")) as address:
        text = (tmp_path / "a.vrt").read_text()
        remote = text.replace('"1">a.tif', f'"0">/vsicurl/{address}/stalled/b.tif')
        (tmp_path / "a.vrt").write_text(remote)
        imagery = opened(layer)
        assert_cancels(imagery, imagery.extent)


def test_the_library_reads_a_url_and_names_no_secret(served):
    path, address, _ = served
    with open_raster(f"{address}/file/{path.name}?token=secret") as imagery:
        assert imagery.name == path.name
        assert np.array_equal(whole(imagery), whole(opened(path)))
    missing = address.replace("//", "//me:secret@") + "/file/other.tif?token=secret"
    with pytest.raises(InputError, match=r"^other\.tif cannot") as caught, open_raster(missing):
        pass
    assert caught.value.__cause__ is None


def test_the_library_leaves_a_dataset_open(served):
    with rasterio.open(served[0]) as dataset:
        with open_raster(dataset) as imagery:
            assert whole(imagery)[..., 3].all()
        assert not dataset.closed
    with pytest.raises(InputError, match="open rasterio dataset"), open_raster(dataset):
        pass
