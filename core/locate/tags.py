"""The camera's pose, from EXIF and XMP as cameras really write them.

The conventions are those in ExifTool's tag lists, OpenDroneMap and orthority.
"""

import datetime
import math
import re
from dataclasses import dataclass
from typing import Any

from PIL import ExifTags, Image
from pygeomag import GeoMag

from ..api.locate import Camera, Point, View

_FILM_DIAGONAL = math.hypot(36, 24)
_USUAL_FILM_FOCAL = 26  # a phone's main lens, in millimetres
_FILM_FOCALS = 8, 1200  # the least and the most that can be true
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit
_GDAL_METADATA = 42112  # where GDAL keeps EXIF when it writes a TIFF
_DRONE_MAKERS = ("dji", "parrot", "autel", "skydio", "sensefly", "yuneec", "wingtra", "micasense")
_PHONE_MAKERS = ("apple", "samsung", "google", "huawei", "xiaomi", "oppo", "vivo", "motorola")
_SPHERE_CAMERAS = re.compile("theta|insta360|arashi|gopro (max|fusion)|gear 360|sm-[cr]2[01]0")
_PHONE_PANORAMA = 6  # Apple's value of CustomRendered
_WIDEST_FRAME = 2.5  # width over height; a phone's whole screen is less
_AIRBORNE_METRES = 4.0
_MAGNETIC_MODELS = 2010, 2029  # the years that pygeomag covers
_XMP_VALUE = re.compile(r"([\w-]+:\w+)(?:=[\"']|>)([^\"'<]+)")
_SKYDIO_CAMERA = re.compile(r"drone-skydio:CameraOrientationNED(.*?)(?:/>|NED>)", re.DOTALL)
# Yaw, pitch and roll, each with the pitch that it calls level.
_GIMBALS = (
    ("drone-dji:Gimbal{}Degree", 0),
    ("drone:Gimbal{}Degree", 0),  # Autel
    ("drone-parrot:Camera{}Degree", 0),
    ("skydio-camera:{}", 0),
    ("Camera:{}", 90),  # Pix4D's schema, as in senseFly, Wingtra and Sentera
)


@dataclass(frozen=True)
class Tags:
    """Every tag of a photo by name: EXIF's bare, and XMP's with their prefix."""

    values: dict[str, Any]

    @classmethod
    def of(cls, image: Image.Image) -> "Tags":
        exif, packet = image.getexif(), image.info.get("xmp") or ""
        xmp = packet if isinstance(packet, str) else bytes(packet).decode(errors="replace")
        values: dict[str, Any] = {
            name: text.strip() for name, text in _XMP_VALUE.findall(xmp) if text.strip()
        }
        if nested := _SKYDIO_CAMERA.search(xmp):  # the aircraft's angles have the same names
            for name, text in _XMP_VALUE.findall(nested[1]):
                values[name.replace("drone-skydio", "skydio-camera")] = text
        # The standard's own XMP mirrors EXIF, and so does GDAL's metadata.
        for name in [name for name in values if name.startswith(("exif:", "tiff:"))]:
            values[name.partition(":")[2]] = values[name]
        values |= re.findall(r'"EXIF_(\w+)">([^<]*)', str(exif.get(_GDAL_METADATA, "")))
        for directory, names in (
            (exif, ExifTags.TAGS),
            (exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS),
            (exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS),
        ):
            values |= {names[code]: value for code, value in directory.items() if code in names}
        return cls(values)

    def text(self, name: str) -> str:
        return str(self.values.get(name, "")).strip("\0 ")

    def number(self, *names: str) -> float | None:
        """The first of these tags that holds a finite number."""
        numbers = (_number(self.values.get(name)) for name in names)
        return next((number for number in numbers if number is not None), None)


def read_camera(tags: Tags, size: tuple[int, int]) -> Camera:
    """`size` is the upright photo's."""
    position, focal = _position(tags), _film_focal(tags, size)
    yaw, pitch, roll = _gimbal(tags)
    sweep, turn, horizon = _panorama(tags, size, focal)
    headings = tags.number("GPano:PoseHeadingDegrees"), yaw, _compass(tags, position)
    heading = next((value for value in headings if value is not None), None)
    return Camera(
        position=position,
        heading=None if heading is None else (heading + turn) % 360,
        pitch=pitch,
        roll=roll,
        height=tags.number(
            "drone-dji:RelativeAltitude", "drone:RelativeAltitude", "Camera:AboveGroundAltitude"
        ),
        focal=focal / _FILM_DIAGONAL if focal else None,
        sweep=sweep,
        horizon=horizon,
    )


def proven_view(tags: Tags, camera: Camera) -> View | None:
    """None when the tags do not tell: any camera can be flown."""
    is_drone = tags.text("Make").lower().startswith(_DRONE_MAKERS)
    if camera.height is not None and abs(camera.height) >= _AIRBORNE_METRES:
        return View.DRONE
    if camera.sweep:
        return View.DRONE if is_drone and camera.height is None else View.GROUND
    # DJI also makes cameras for the hand, and those have a gimbal too.
    return View.DRONE if camera.pitch is not None and camera.pitch < -20 else None


def is_handheld(tags: Tags, camera: Camera) -> bool:
    """Probably, that is: a phone's make, or a compass without a gimbal."""
    has_compass = camera.heading is not None and camera.pitch is None
    return has_compass or tags.text("Make").lower().startswith(_PHONE_MAKERS)


def _gimbal(tags: Tags) -> tuple[float | None, float | None, float]:
    """Yaw, pitch and roll, as in `Camera`."""
    for pattern, level in _GIMBALS:
        yaw, pitch, roll = (tags.number(pattern.format(a)) for a in ("Yaw", "Pitch", "Roll"))
        if pitch is None:
            continue
        if level and pitch < -45:  # Autel borrows this schema, but counts from the horizon
            level = 0
        pitch, roll = pitch - level, 0.0 if level else roll or 0.0  # there, roll is the wings'
        if abs(roll) > 90:  # the same attitude, written with the yaw turned round
            yaw = None if yaw is None else yaw + 180
            pitch, roll = max(pitch, -180 - pitch), roll - math.copysign(180, roll)
        return yaw, pitch, roll
    return None, None, 0.0


def _compass(tags: Tags, position: Point | None) -> float | None:
    """From true north."""
    heading = tags.number("GPSImgDirection")
    if heading is None or position is None or not tags.text("GPSImgDirectionRef").startswith("M"):
        return heading
    taken = re.match(r"[12]\d{3}", tags.text("DateTimeOriginal"))
    year = int(taken[0]) if taken else datetime.date.today().year
    year = min(max(year, _MAGNETIC_MODELS[0]), _MAGNETIC_MODELS[1])
    return heading + GeoMag(base_year=year).calculate(position[1], position[0], 0, year + 0.5).d


def _film_focal(tags: Tags, size: tuple[int, int]) -> float | None:
    """The focal length that gives the same view on 35 mm film."""
    zoom = max(tags.number("DigitalZoomRatio") or 1, 1)
    if focal := tags.number("FocalLengthIn35mmFilm"):
        # Phones count the digital zoom in, and drones do not.
        return focal * zoom if tags.text("Make").lower().startswith(_DRONE_MAKERS) else focal
    focal, density = tags.number("FocalLength"), tags.number("FocalPlaneXResolution")
    unit = _MILLIMETRES.get(int(tags.number("FocalPlaneResolutionUnit") or 2))
    if not (focal and density and unit):
        return None
    # The density is of the pixels as taken, and the file may be a smaller copy.
    width = tags.number("ExifImageWidth", "PixelXDimension") or size[0]
    height = tags.number("ExifImageHeight", "PixelYDimension") or size[1]
    focal *= zoom * _FILM_DIAGONAL / (math.hypot(width, height) * unit / density)
    return focal if _FILM_FOCALS[0] <= focal <= _FILM_FOCALS[1] else None


def _panorama(
    tags: Tags, size: tuple[int, int], film_focal: float | None
) -> tuple[float | None, float, float]:
    """The degrees across, those from the recorded heading to the middle, and the horizon."""
    aspect = size[0] / size[1]
    if whole := tags.number("GPano:FullPanoWidthPixels"):
        width = tags.number("GPano:CroppedAreaImageWidthPixels") or whole
        left, top = (tags.number(f"GPano:CroppedArea{side}Pixels") for side in ("Left", "Top"))
        horizon = 0.5 if top is None else (whole / 4 - top) * aspect / width
        # GPano's heading is that of the uncropped panorama's middle.
        return 360 * width / whole, 360 * (((left or 0) + width / 2) / whole - 0.5), horizon
    device = f"{tags.text('Make')} {tags.text('Model')}".lower()
    is_sphere = tags.text("GPano:ProjectionType") == "equirectangular" or (
        _SPHERE_CAMERAS.search(device) and abs(aspect - 2) < 0.04
    )
    if is_sphere:
        return 360.0, 0.0, 0.5
    if tags.number("CustomRendered") == _PHONE_PANORAMA or (film_focal and aspect > _WIDEST_FRAME):
        # A phone is swept upright, so the picture's height is the long side of a 4:3 frame.
        radians = aspect * 0.8 * _FILM_DIAGONAL / (film_focal or _USUAL_FILM_FOCAL)
        return min(math.degrees(radians), 360.0), 0.0, 0.5
    return None, 0.0, 0.5


def _position(tags: Tags) -> Point | None:
    if tags.text("GPSStatus").startswith("V"):  # void: the receiver had lost its fix
        return None
    longitude, latitude = _degrees(tags, "GPSLongitude"), _degrees(tags, "GPSLatitude")
    if not (longitude or latitude):  # zeros mean "no fix"
        longitude = tags.number(
            "drone-dji:GpsLongitude",
            "drone-dji:GpsLongtitude",  # DJI's older spelling
            "drone-dji:Longitude",
            "drone-skydio:Longitude",
        )
        latitude = tags.number(
            "drone-dji:GpsLatitude", "drone-dji:Latitude", "drone-skydio:Latitude"
        )
    if longitude is None or latitude is None or abs(longitude) > 180 or abs(latitude) > 90:
        return None
    return (longitude, latitude) if longitude or latitude else None


def _degrees(tags: Tags, name: str) -> float | None:
    """From EXIF's three fractions, XMP's "48,8.25N" or GDAL's "(48) (8) (15)"."""
    value = tags.values.get(name)
    parts = re.findall(r"[\d.]+", value) if isinstance(value, str) else value
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple | list) else [parts])]
    if not numbers or numbers[0] is None:
        return None
    is_negative = re.search("^-|[SW]$", tags.text(name)) or tags.text(f"{name}Ref")[:1] in (
        "S",
        "W",
    )
    # With decimal minutes, some write the seconds as 0/0.
    degrees = abs(sum((number or 0) / 60**place for place, number in enumerate(numbers)))
    return -degrees if is_negative else degrees


def _number(value: Any) -> float | None:
    try:
        if isinstance(value, str):  # XMP writes fractions, and GDAL brackets
            above, _, below = value.strip("() ").partition("/")
            value = float(above) / float(below or 1)
        return float(value) if math.isfinite(value) else None
    except (TypeError, ValueError, ZeroDivisionError):
        return None
