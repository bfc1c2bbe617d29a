"""What counts as imagery, and how it is stretched."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from rasterio.transform import Affine
from scipy import ndimage

from roofpin.core.pipeline.pixels import bands
from roofpin.core.pipeline.pixels.masks import regions
from roofpin.core.standalone.rasters import open_raster
from roofpin.scripts.town import CORNER
from support.data import DATA, needs_data
from support.rasters import JPEG, PIXEL, photograph, seen, whole, write

ROWS, COLUMNS = np.indices(photograph().shape[1:])
OUTSIDE = abs(ROWS - 300) + abs(COLUMNS - 350) > 400  # of a picture that stands on its corner


def deep(pixels, dtype=np.uint16):
    return (pixels * 8.0 + 7000).astype(dtype)


def filled(pixels, where, colour):
    pixels[:, where] = np.reshape(colour, (-1, 1))
    return pixels


def away_from(mask, pixels):
    return ndimage.distance_transform_edt(~mask) > pixels


COLLARS = {
    "black": (photograph(), 0, {}),
    "white": (photograph(), 255, {}),
    "nearly white": (photograph(), 254, {}),
    "grey": (photograph(), 128, {}),
    "magenta": (photograph(), (255, 0, 255), {}),
    "one band": (photograph(bands=1), 0, {}),
    "black JPEG": (photograph(), 0, JPEG),
    "white JPEG": (photograph(), 255, {**JPEG, "jpeg_quality": 50}),
    "JPEG with no-data": (photograph(), 0, {**JPEG, "nodata": 0}),
    "JPEG 2000": (photograph(), 255, {"driver": "JP2OpenJPEG", "codec": "JP2"}),
    "16-bit black": (deep(photograph()), 0, {}),
    "16-bit white": (deep(photograph()), 65535, {}),
    "signed": (deep(photograph(), np.int16), -9999, {}),
    "float": (photograph() / np.float32(900), -3.4e38, {}),
    "double": (photograph() / 900, -1.79e308, {}),
}


@pytest.mark.parametrize("kind", COLLARS)
def test_an_undeclared_collar_is_no_imagery_and_leaves_the_stretch_alone(tmp_path, kind):
    pixels, fill, profile = COLLARS[kind]
    clean, _ = seen(write(tmp_path / "clean.tif", pixels, **profile))
    collared = filled(pixels.copy(), OUTSIDE, fill)
    colours, valid = seen(write(tmp_path / "collared.tif", collared, **profile))
    assert valid[OUTSIDE].mean() < 0.001
    assert valid[away_from(OUTSIDE, 32)].all()
    assert valid[away_from(OUTSIDE, 4)].mean() > 0.97
    assert abs(colours - clean)[:, valid].mean() < 3


def test_a_collar_inside_declared_no_data(tmp_path):
    pixels = filled(filled(photograph(), OUTSIDE, 255), ~away_from(away_from(~OUTSIDE, 30), 0), 0)
    _, valid = seen(write(tmp_path / "a.tif", pixels, nodata=0))
    assert valid[OUTSIDE].mean() < 0.001


def test_a_missing_sheet_in_the_midst_of_a_mosaic(tmp_path):
    hole = (abs(ROWS - 300) < 200) & (abs(COLUMNS - 350) < 200)
    _, valid = seen(write(tmp_path / "a.tif", filled(photograph(), hole, 0)))
    assert not valid[hole].any()
    assert valid[away_from(hole, 4)].all()


PLAIN = {
    "a white hall": (np.s_[100:500, 100:600], 255),
    "a black roof": (np.s_[100:260, 100:300], 0),
    "a white roof that the edge cuts": (np.s_[:60, 200:320], 255),
    "a shadow that the edge cuts": (np.s_[200:280, :150], 0),
    "calm water": (np.s_[:, :300], (30, 60, 80)),
}


@pytest.mark.parametrize("depth", [np.asarray, deep])
@pytest.mark.parametrize("kind", PLAIN)
def test_plain_things_are_imagery(tmp_path, kind, depth):
    where, colour = PLAIN[kind]
    mask = np.zeros(ROWS.shape, bool)
    mask[where] = True
    assert seen(write(tmp_path / "a.tif", depth(filled(photograph(), mask, colour))))[1].all()


@pytest.mark.parametrize(("ground", "roof"), [(0, 1), (0, 255), (90, 200), (0.0, 7.5)])
def test_the_ground_of_a_drawing_is_no_collar(tmp_path, ground, roof):
    roofs = (ROWS % 70 > 35) & (COLUMNS % 60 > 30)
    pixels = np.where(roofs, roof, ground).astype(np.uint8 if roof % 1 == 0 else np.float32)
    colours, valid = seen(write(tmp_path / "a.tif", pixels[None]))
    assert valid.all()
    assert (colours == 255 * roofs).all()


@pytest.mark.parametrize("turn", [0, 25])
@pytest.mark.parametrize("depth", [np.asarray, deep])
def test_pixels_do_not_depend_on_where_windows_are_cut(tmp_path, depth, turn):
    pixels = depth(photograph())
    inlet = (abs(ROWS - 300) < 20) & (COLUMNS < 220) | (abs(COLUMNS - 200) < 20) & (ROWS < 320)
    roof = (abs(ROWS - 330) < 50) & (abs(COLUMNS - 480) < 70)
    pixels = filled(pixels, OUTSIDE | inlet | roof, 0)
    transform = Affine.translation(*CORNER) @ Affine.rotation(turn) @ Affine.scale(PIXEL, -PIXEL)
    profile = JPEG if pixels.dtype == np.uint8 else {}
    path = write(tmp_path / "a.tif", pixels, transform=transform, **profile)
    step, random = np.array([PIXEL, -PIXEL]), np.random.default_rng(0)
    with open_raster(path) as imagery:
        all_of_it = imagery.read_pixels(np.array([-50, -50]), 1100, step).pixels
    with open_raster(path) as imagery:
        for x, y in random.integers(0, 750, (30, 2)):
            part = imagery.read_pixels(np.array([x - 50, y - 50]), 101, step).pixels
            assert np.array_equal(part, all_of_it[y : y + 101, x : x + 101])
    assert turn or all_of_it[50:650, 50:750, 3][roof].all()
    assert turn or not all_of_it[50:650, 50:750, 3][inlet].any()


@pytest.mark.parametrize("resolution", [PIXEL, 2 * PIXEL])
@pytest.mark.parametrize("depth", [np.asarray, lambda pixels: pixels * np.uint16(9)])
def test_infrared_tagged_as_alpha_is_imagery_even_where_it_is_dark(tmp_path, depth, resolution):
    pixels = depth(photograph(bands=4))
    pixels[3, 100:300, 100:300] = 0  # water
    tagged = write(tmp_path / "a.tif", pixels, photometric="rgb", alpha="yes")
    colours, valid = seen(tagged, resolution)
    assert valid.all()
    assert abs(colours - seen(write(tmp_path / "b.tif", pixels[:3]), resolution)[0]).max() <= 1


@pytest.mark.parametrize(("depth", "full"), [(np.asarray, 255), (deep, 255), (deep, 65535)])
@pytest.mark.parametrize("colours", [1, 3])
def test_true_alpha_hides(tmp_path, depth, full, colours):
    pixels = depth(photograph(bands=colours + 1))
    pixels[-1] = np.where(OUTSIDE, 0, full)
    kind = "rgb" if colours == 3 else "minisblack"
    _, valid = seen(write(tmp_path / "a.tif", pixels, photometric=kind, alpha="yes"))
    assert np.array_equal(valid, ~OUTSIDE)


def test_a_shadow_without_blue_is_not_no_data(tmp_path):
    pixels = photograph()
    pixels[2, :50], pixels[:, 100:110, 100:110] = 0, 0
    assert np.array_equal(seen(write(tmp_path / "a.tif", pixels, nodata=0))[1], pixels.any(axis=0))


@pytest.mark.parametrize("covered", [np.s_[:, :], np.s_[:40, :60]])
def test_a_large_raster_is_stretched_from_patches_unless_they_miss(tmp_path, monkeypatch, covered):
    pixels = np.zeros((3, 600, 700), np.uint16)
    pixels[:, *covered] = deep(photograph())[:, *covered]
    path = write(tmp_path / "a.tif", pixels, nodata=0)
    usual, valid = seen(path)
    monkeypatch.setattr(bands, "_MOST_DECODED_FOR_SAMPLE", 0)
    assert abs(seen(path)[0] - usual).max() <= 3
    assert np.ptp(usual[:, valid]) == 255


@pytest.mark.parametrize("profile", [JPEG, {"driver": "COG", "resampling": "average"}])
@pytest.mark.parametrize("factor", [2, 3, 6])
def test_averaging_in_strips_keeps_each_pixel_in_place(tmp_path, monkeypatch, factor, profile):
    path = write(tmp_path / "a.tif", photograph(1201, 1103), **profile)
    with rasterio.open(path) as raster:
        full = raster.read(2)
    at_once = seen(path, factor * PIXEL)[0][1]
    monkeypatch.setattr(bands, "_MOST_AVERAGED_AT_ONCE", 100_000)
    rows, columns = 1201 // factor, 1103 // factor
    found = seen(path, factor * PIXEL)[0][1]
    exact = full[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor)
    assert abs(found[:rows, :columns] - exact.mean(axis=(1, 3))).mean() < 2
    assert abs(found - at_once).mean() < 0.2


def test_south_up_and_turned_rasters_are_read_north_up(tmp_path):
    pixels = photograph()
    west, south = CORNER
    forms = [
        (pixels[:, ::-1], Affine(PIXEL, 0, west, 0, PIXEL, south)),
        (pixels.transpose(0, 2, 1), Affine(0, PIXEL, west, -PIXEL, 0, south + 600 * PIXEL)),
    ]
    for stored, transform in forms:
        colours, valid = seen(write(tmp_path / "a.tif", stored, transform=transform))
        assert valid.all()
        assert np.array_equal(colours, pixels)


def test_a_palette_is_averaged_as_colours(tmp_path):
    path = write(tmp_path / "a.tif", np.uint8(np.where(ROWS < 100, 5, COLUMNS % 2 * 9))[None])
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {0: (200, 0, 40), 5: (1, 2, 3), 9: (0, 100, 60)})
        raster.nodata = 5
    colours, valid = seen(path, 2 * PIXEL)
    assert np.array_equal(valid, ROWS[::2, ::2] >= 100)
    assert (colours[:, valid].T == (100, 50, 50)).all()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14)))
def test_regions_are_those_of_scipy(mask):
    expected, count = ndimage.label(mask)
    found = regions(mask)
    assert np.array_equal(found > 0, mask)
    assert len(set(zip(found[mask], expected[mask]))) == len(set(found[mask])) == count


@needs_data
@pytest.mark.parametrize(
    ("scene", "share"),
    [
        ("align/mexico_12_later/image.tif", 0.02),
        ("posed/brighton_park/reference.tif", 0.42),
        ("posed/tuniu_west/reference.tif", 0.35),
        ("locate/airfield_shelters/reference.tif", 0.16),
        ("align/atlanta_rgbn/image.tif", 0),
        ("align/kampala_a/image.tif", 0),
    ],
)
def test_real_collars_and_real_clipped_roofs(scene, share):
    with open_raster(DATA / scene) as imagery:
        blank = whole(imagery, 0.01)[..., 3] == 0
    assert blank.mean() == pytest.approx(share, rel=0.15)
