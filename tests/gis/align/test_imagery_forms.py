"""The same scene gives the same result in whatever form its imagery comes."""

import numpy as np
import pytest
import shapely
from osgeo import gdal
from PIL import Image
from qgis.core import (
    QgsMultiBandColorRenderer,
    QgsProcessingFeedback,
    QgsRasterLayer,
)

from roofpin.core.pipeline import tile_services
from roofpin.gis.align.record import record_of
from roofpin.scripts.town import CORNER
from support.map_server import serving
from support.scenes import align


def warped(crs, **options):
    return lambda source, path: gdal.Warp(path, source, dstSRS=crs, resampleAlg="cubic", **options)


def translated(suffix=".tif", **options):
    return lambda source, path: gdal.Translate(path.with_suffix(suffix), source, **options)


def rewritten(change, geotransform=lambda old, shape: old, no_data=None):
    def write(source, path):
        raster = gdal.Open(source)
        pixels = np.ascontiguousarray(change(raster.ReadAsArray()))
        kind = gdal.GetDataTypeByName(
            {"B": "Byte", "H": "UInt16", "f": "Float32"}[pixels.dtype.char]
        )
        bands, height, width = pixels.shape
        options = ["PHOTOMETRIC=MINISBLACK"] if bands > 3 else []
        copy = gdal.GetDriverByName("GTiff").Create(path, width, height, bands, kind, options)
        copy.SetProjection(raster.GetProjection())
        copy.SetGeoTransform(geotransform(raster.GetGeoTransform(), pixels.shape))
        copy.WriteArray(pixels if bands > 1 else pixels[0])
        for band in range(bands if no_data is not None else 0):
            copy.GetRasterBand(band + 1).SetNoDataValue(no_data)
        return copy

    return write


def rotated(source, path):
    raster = gdal.Open(source)
    copy = gdal.GetDriverByName("GTiff").Create(path, 1900, 1900, 3)
    along, across = 0.25 * np.cos(0.5), 0.25 * np.sin(0.5)
    x, y = CORNER + np.array([170, 144]) - 950 * np.array([along + across, across - along])
    copy.SetGeoTransform((x, along, across, y, across, -along))
    copy.SetProjection(raster.GetProjection())
    gdal.Warp(copy, raster, resampleAlg="cubic")
    return copy


def paletted(source, path):
    image = Image.open(source).quantize(256, Image.Quantize.FASTOCTREE)
    copy, table = gdal.Translate(path, source, bandList=[1]), gdal.ColorTable()
    for index, colour in enumerate(np.reshape(image.getpalette(), (-1, 3)).tolist()):
        table.SetColorEntry(index, tuple(colour))
    copy.GetRasterBand(1).SetRasterColorTable(table)
    copy.GetRasterBand(1).SetColorInterpretation(gdal.GCI_PaletteIndex)
    copy.WriteArray(np.asarray(image))
    return copy


def with_glints(pixels):
    deep = pixels.astype(np.uint16) * 4 + 100
    deep[:, ::97, ::89] = 65000
    return deep


def with_collar(pixels, fill):
    pixels[:, :, :90] = fill
    return pixels


FORMS = {
    "degrees": warped("EPSG:4326"),
    "web mercator": warped("EPSG:3857"),
    "feet": warped("+proj=tmerc +lon_0=36 +lat_0=36 +datum=WGS84 +units=us-ft"),
    "the next UTM zone": warped("EPSG:32636"),
    "alpha collar": warped("EPSG:32635", dstAlpha=True),
    "rotated": rotated,
    "south-up": rewritten(
        lambda p: p[:, ::-1], lambda g, s: (*g[:3], g[3] + g[5] * s[1], 0, -g[5])
    ),
    "16-bit": rewritten(with_glints),
    "16-bit, one band": rewritten(lambda p: with_glints(p)[:1]),
    "float": rewritten(lambda p: p.astype(np.float32) / 900),
    "NaN collar": rewritten(lambda p: with_collar(p.astype(np.float32) / 255, np.nan)),
    "no-data collar": rewritten(lambda p: with_collar(p.clip(min=1), 0), no_data=0),
    "16-bit, undeclared collar": rewritten(lambda p: with_collar(with_glints(p) + 500, 0)),
    "one band": rewritten(lambda p: p.mean(axis=0, keepdims=True).astype(np.uint8)),
    "BGR": rewritten(lambda p: p[::-1]),
    "palette": paletted,
    "JPEG 2000": translated(".jp2", format="JP2OpenJPEG"),
    "VRT": translated(".vrt", format="VRT"),
    "COG at 8 cm": translated(
        format="COG",
        xRes=0.08,
        yRes=0.08,
        resampleAlg="bilinear",
        creationOptions=["COMPRESS=JPEG"],
    ),
}


def assert_as_good(result, sample, aligned):
    roofs = sample.town.roofs
    assert result.iou(roofs).mean() == pytest.approx(aligned.iou(roofs).mean(), abs=0.03)
    assert np.median(np.abs(result.offsets - aligned.offsets)) < 0.1


@pytest.mark.parametrize("form", FORMS)
def test_files(sample, aligned, tmp_path, form):
    with FORMS[form](sample.imagery, tmp_path / "imagery.tif") as raster:
        path = raster.GetDescription()
    assert_as_good(align(tmp_path, sample.footprints, path), sample, aligned)


def test_the_displayed_bands_are_the_ones_used(sample, aligned, tmp_path):
    def behind_noise(pixels):
        noise = np.random.default_rng(0).integers(0, 999, (4, *pixels.shape[1:]), np.uint16)
        return np.concatenate([noise, pixels])

    rewritten(behind_noise)(sample.imagery, tmp_path / "imagery.tif").Close()
    layer = QgsRasterLayer(str(tmp_path / "imagery.tif"))
    layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), 5, 6, 7))
    layer.renderer().setOpacity(0.5)
    assert_as_good(align(tmp_path, sample.footprints, layer), sample, aligned)


def test_footprints_on_no_data_are_not_moved(sample, tmp_path):
    def east_only(pixels):
        return pixels.clip(min=1) * (np.arange(pixels.shape[2]) > 480)

    rewritten(east_only, no_data=0)(sample.imagery, tmp_path / "imagery.tif").Close()
    result = align(tmp_path, sample.footprints, tmp_path / "imagery.tif")
    west = shapely.bounds(sample.town.roofs)[:, 0] < CORNER[0] + 120
    assert list(result["rp_status"]) == list(np.where(west, "no_imagery", "aligned"))
    assert not result.offsets[west].any()


@pytest.fixture(scope="module")
def server(sample):
    with serving(sample.imagery) as address:
        yield address


def xyz(server, behaviour):
    source = f"type=xyz&url={server}/{behaviour}/{{z}}/{{x}}/{{y}}?key%3Dsecret&zmax=21"
    return QgsRasterLayer(source, "Tiles", "wms")


def test_xyz_reports_its_zoom_and_stores_no_address(sample, aligned, server, tmp_path):
    feedback = QgsProcessingFeedback()
    result = align(tmp_path, sample.footprints, xyz(server, "good"), feedback=feedback)
    assert_as_good(result, sample, aligned)
    assert "zoom 19" in feedback.textLog()
    assert record_of(result.layer).imagery.name == "Tiles"
    assert b"secret" not in (tmp_path / "result0.gpkg").read_bytes()


def test_a_large_read_is_announced(sample, server, tmp_path, monkeypatch):
    monkeypatch.setattr(tile_services, "MANY_TILES", 10)
    feedback = QgsProcessingFeedback()
    align(tmp_path, sample.footprints, xyz(server, "good"), feedback=feedback)
    assert "about 90 tiles" in feedback.textLog()
    assert "terms" in feedback.textLog()


def test_wms(sample, aligned, server, tmp_path):
    source = f"crs=EPSG:3857&format=image/png&layers=town&styles&url={server}/wms"
    result = align(tmp_path, sample.footprints, QgsRasterLayer(source, "Map", "wms"))
    assert_as_good(result, sample, aligned)


def test_a_tile_that_fails_is_fetched_again(sample, aligned, server, tmp_path):
    result = align(tmp_path, sample.footprints, xyz(server, "flaky"))
    assert_as_good(result, sample, aligned)
    assert result.passed.all()


def test_a_placeholder_is_no_imagery(sample, server, tmp_path):
    result = align(tmp_path, sample.footprints, xyz(server, "patchy"))
    x = shapely.bounds(sample.town.roofs)[:, 0] - CORNER[0]
    assert set(result["rp_status"][x < 140]) == {"no_imagery"}
    assert set(result["rp_status"][x > 250]) == {"aligned"}
