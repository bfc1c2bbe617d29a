import numpy as np
import pytest
from PIL import ExifTags, Image

from roofpin.core.api.locate import View
from roofpin.core.locate.photos import read_photo
from support.data import DATA, needs_data

Turn = Image.Transpose
# What a camera stores for each EXIF orientation, made from the upright picture.
STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_format_comes_out_upright(tmp_path, suffix, orientation):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:20, :30] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"photo{suffix}"
    Image.fromarray(upright).transpose(STORED[orientation]).save(path, exif=exif.tobytes())
    photo = read_photo(str(path))
    assert photo.size == (96, 64)
    assert np.abs(photo.preview.astype(int) - upright).mean() < 3


def test_a_large_photo_keeps_its_own_pixel_coordinates(tmp_path):
    pixels = np.zeros((4200, 6000, 3), np.uint8)
    pixels[990:1011, 4990:5011] = 255
    Image.fromarray(pixels).save(tmp_path / "large.jpg")
    photo = read_photo(str(tmp_path / "large.jpg"))
    x, y = photo.to_working((5000, 1000)).astype(int)
    assert photo.size == (6000, 4200)
    assert photo.rgb[y, x].min() > 200


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.linspace(0, 4000, 900).astype(np.uint16).reshape(30, 30)).save(
        tmp_path / "deep.png"
    )
    assert read_photo(str(tmp_path / "deep.png")).rgb.mean() == pytest.approx(127.5, abs=1)


def test_a_cropped_panorama_turns_its_heading(tmp_path):
    xmp = (
        b"<GPano:PoseHeadingDegrees>350</GPano:PoseHeadingDegrees>"
        b'<x GPano:FullPanoWidthPixels="400" GPano:CroppedAreaImageWidthPixels="100" '
        b'GPano:CroppedAreaLeftPixels="250"/>'
    )
    Image.new("RGB", (100, 80)).save(tmp_path / "part.jpg", xmp=xmp)
    photo = read_photo(str(tmp_path / "part.jpg"))
    assert (photo.view, photo.camera.sweep, photo.camera.heading) == (View.GROUND, 90, 80)


@needs_data
@pytest.mark.parametrize(
    ("name", "view", "position", "heading", "pitch", "height"),
    [
        ("DJI_0018.JPG", View.DRONE, (-91.99456, 46.84261), 45, -89.9, 39.8),
        ("100_0005_0018.tif", View.DRONE, (120.95170, 24.68028), 92.9, -60, 99.96),
        ("IMG_5195.HEIC", View.GROUND, (-94.28877, 39.05134), 349.25, None, None),
        ("HMD_Nokia_8.3_5G.jpg", View.GROUND, (24.90677, 60.14671), 65.85, None, None),
        ("iphone_13_pro_max.HEIC", View.GROUND, None, None, None, None),
    ],
)
def test_real_cameras_tags(name, view, position, heading, pitch, height):
    photo = read_photo(str(DATA / "photos" / name))
    camera = photo.camera
    assert (photo.view, camera.sweep, camera.pitch, camera.height) == (view, None, pitch, height)
    assert camera.position == pytest.approx(position, abs=1e-5)
    assert camera.heading == pytest.approx(heading, abs=0.01)  # the phones wrote magnetic ones


@needs_data
@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
def test_real_orientations_show_one_picture(orientation):
    first, other = (read_photo(str(DATA / f"photos/landscape_{n}.jpg")) for n in (1, orientation))
    assert np.abs(first.rgb.astype(int) - other.rgb).mean() < 20
