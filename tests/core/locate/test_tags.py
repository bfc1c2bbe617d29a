import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from roofpin.core.api.errors import InputError
from roofpin.core.api.locate import View
from roofpin.core.locate.photos import read_photo

FILM = np.hypot(36, 24)
CHRISTCHURCH = {
    "GPSLatitudeRef": "S",
    "GPSLatitude": (43, 30, 0),
    "GPSLongitudeRef": "E",
    "GPSLongitude": (172, 36, 0),
}


@pytest.fixture
def shoot(tmp_path):
    def shoot(size=(400, 300), xmp="", **tags):
        exif = Image.Exif()
        for name, value in tags.items():
            if name.startswith("GPS"):
                exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS[name]] = value
            elif name in ("Make", "Model"):
                exif[ExifTags.Base[name]] = value
            else:
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base[name]] = value
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.jpg"
        Image.new("RGB", size).save(path, exif=exif, xmp=f"<rdf:Description {xmp}/>".encode())
        return read_photo(str(path))

    return shoot


@pytest.mark.parametrize(("north", "heading"), [("T", 72), ("M", 96)])
def test_a_magnetic_heading_is_turned_to_true_north(shoot, north, heading):
    compass = {"GPSImgDirection": 72, "GPSImgDirectionRef": north}
    photo = shoot(**CHRISTCHURCH, **compass, DateTimeOriginal="2021:03:04 10:00:00")
    assert photo.camera.heading == pytest.approx(heading, abs=0.5)


def test_seconds_of_0_over_0_are_no_seconds(shoot):
    photo = shoot(**{**CHRISTCHURCH, "GPSLatitude": (43, 30.6, IFDRational(0, 0))})
    assert photo.camera.position == pytest.approx((172.6, -43.51))


def test_a_void_fix_is_no_position(shoot):
    assert shoot(**CHRISTCHURCH, GPSStatus="V").camera.position is None


def test_the_standards_own_xmp(shoot):
    camera = shoot(
        xmp='exif:GPSLatitude="43,30.6S" exif:GPSLongitude="72,36,36W" '
        'exif:GPSImgDirection="2405/10" exif:FocalLengthIn35mmFilm="28"'
    ).camera
    assert camera.position == pytest.approx((-72.61, -43.51))
    assert (camera.heading, camera.focal) == pytest.approx((240.5, 28 / FILM))


@pytest.mark.parametrize(
    "xmp",
    [
        'drone-dji:GimbalYawDegree="+40" drone-dji:GimbalPitchDegree="-80"',
        'drone-dji:GimbalYawDegree="-140" drone-dji:GimbalPitchDegree="-80" '
        'drone-dji:GimbalRollDegree="+180.00"',
        'drone-dji:GimbalYawDegree="-140" drone-dji:GimbalPitchDegree="-100" '
        'drone-dji:GimbalRollDegree="-180.00"',
        'drone:GimbalYawDegree="40" drone:GimbalPitchDegree="-80"',
        "><drone-parrot:CameraPitchDegree>-80.0</drone-parrot:CameraPitchDegree>"
        "<drone-parrot:CameraYawDegree>40.0</drone-parrot:CameraYawDegree",
        'Camera:Yaw="40" Camera:Pitch="10" Camera:Roll="0"',
        'Camera:Yaw="4000/100" Camera:Pitch="-80"',
        '><drone-skydio:CameraOrientationNED drone-skydio:Pitch="-80" drone-skydio:Yaw="40"/>'
        '<drone-skydio:VehicleOrientationNED drone-skydio:Pitch="3" drone-skydio:Yaw="45"',
    ],
)
def test_every_makers_gimbal_gives_one_pose(shoot, xmp):
    photo = shoot(xmp=xmp)
    assert (photo.camera.heading, photo.camera.pitch, photo.camera.roll) == (40, -80, 0)
    assert (photo.view, photo.is_view_known) == (View.DRONE, True)


@pytest.mark.parametrize(("make", "written"), [("DJI", 24), ("Apple", 48)])
def test_digital_zoom_counts_once(shoot, make, written):
    photo = shoot(Make=make, FocalLengthIn35mmFilm=written, DigitalZoomRatio=2)
    assert photo.camera.focal == pytest.approx(48 / FILM)


def test_the_focal_length_of_a_shrunken_compacts_photo(shoot):
    sensor = {"FocalPlaneXResolution": 13652, "ExifImageWidth": 4000, "ExifImageHeight": 3000}
    assert shoot(FocalLength=5.2, **sensor).camera.focal == pytest.approx(24 / FILM, rel=0.02)


@pytest.mark.parametrize(
    ("size", "tags", "sweep"),
    [
        ((400, 200), {}, None),
        ((400, 200), {"Make": "DJI"}, None),
        ((400, 200), {"Make": "RICOH", "Model": "RICOH THETA V"}, 360),
        ((400, 200), {"xmp": 'GPano:ProjectionType="equirectangular"'}, 360),
        ((800, 200), {"Make": "Apple", "FocalLengthIn35mmFilm": 39}, 203),
    ],
)
def test_only_a_panorama_has_a_sweep(shoot, size, tags, sweep):
    assert shoot(size, **tags).camera.sweep == pytest.approx(sweep, abs=1)


@pytest.mark.parametrize(("turns", "sweep"), [(1, 360), (0.3, None)])
def test_an_untagged_photo_is_a_panorama_if_its_ends_join(tmp_path, turns, sweep):
    wave = 127 + 120 * np.sin(np.linspace(0, 2 * np.pi * turns, 400))
    Image.fromarray(np.tile(np.uint8(wave), (200, 1))).save(tmp_path / "wide.png")
    assert read_photo(str(tmp_path / "wide.png")).camera.sweep == sweep


@pytest.mark.parametrize("make", ["Canon", "SONY", "Apple"])
def test_a_makers_name_proves_no_view(shoot, make):
    assert not shoot(Make=make).is_view_known


@pytest.mark.parametrize("name", ["raw.dng", "renamed.tif"])
def test_a_raw_file_is_refused_and_not_opened_as_its_thumbnail(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.NewSubfileType], exif[ExifTags.Base.DNGVersion] = 1, bytes([1, 4, 0, 0])
    Image.new("RGB", (256, 192)).save(tmp_path / name, "TIFF", exif=exif)
    with pytest.raises(InputError, match="raw file; export it as a JPEG"):
        read_photo(str(tmp_path / name))
