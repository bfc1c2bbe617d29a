"""The camera's pose from EXIF, DJI's XMP and GPano."""

import math
import re
from typing import Any

from PIL import ExifTags, Image

from ..api.locate import Camera, Point

_FILM_DIAGONAL = math.hypot(36, 24)
_GDAL_METADATA = 42112  # where GDAL keeps EXIF when it writes a TIFF
_DRONE_MAKERS = ("dji", "parrot", "autel", "skydio", "sensefly", "yuneec", "wingtra")
_XMP_NUMBER = re.compile(rb"(?:drone-dji|GPano):(\w+)(?:=[\"']|>)\s*([-+]?\d+\.?\d*)")


def read_camera(image: Image.Image) -> Camera:
    exif = image.getexif()
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    text = _XMP_NUMBER.findall(_as_bytes(image.info.get("xmp")))
    xmp = {name.decode(): float(value) for name, value in text}
    copied = re.search(r'FocalLengthIn35mmFilm">(\d+)', str(exif.get(_GDAL_METADATA, "")))
    focal = _number(
        exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm),
        copied and copied[1],
    )
    heading = _number(
        xmp.get("PoseHeadingDegrees"),
        xmp.get("GimbalYawDegree"),
        gps.get(ExifTags.GPS.GPSImgDirection),
    )
    sweep = None
    if whole := xmp.get("FullPanoWidthPixels"):
        width = xmp.get("CroppedAreaImageWidthPixels", whole)
        sweep = 360 * width / whole
        if heading is not None:  # GPano's heading is that of the uncropped panorama's middle
            heading += 360 * ((xmp.get("CroppedAreaLeftPixels", 0) + width / 2) / whole - 0.5)
    elif not focal and abs(image.width / image.height - 2) < 0.04:
        sweep = 360.0
    return Camera(
        position=_position(gps, xmp),
        heading=None if heading is None else heading % 360,
        pitch=xmp.get("GimbalPitchDegree"),
        height=xmp.get("RelativeAltitude"),
        focal=focal / _FILM_DIAGONAL if focal else None,
        sweep=sweep,
    )


def is_airborne(image: Image.Image, camera: Camera) -> bool | None:
    """None when the tags do not tell."""
    maker = str(image.getexif().get(ExifTags.Base.Make, "")).strip("\0 ").lower()
    if camera.sweep:
        return False
    if camera.pitch is not None or maker.startswith(_DRONE_MAKERS):
        return True
    return False if maker else None


def _position(gps: dict[int, Any], xmp: dict[str, float]) -> Point | None:
    tag = ExifTags.GPS
    longitude = _number(
        _degrees(gps.get(tag.GPSLongitude), gps.get(tag.GPSLongitudeRef)),
        xmp.get("GpsLongitude"),
        xmp.get("GpsLongtitude"),  # DJI's older spelling
    )
    latitude = _number(
        _degrees(gps.get(tag.GPSLatitude), gps.get(tag.GPSLatitudeRef)), xmp.get("GpsLatitude")
    )
    if longitude is None or latitude is None or abs(longitude) > 180 or abs(latitude) > 90:
        return None
    return (longitude, latitude) if longitude or latitude else None  # zeros mean "no fix"


def _degrees(parts: Any, hemisphere: Any) -> float | None:
    if not isinstance(parts, tuple):
        return None
    sign = -1 if str(hemisphere).startswith(("S", "W")) else 1
    return sign * sum(float(part) / 60**place for place, part in enumerate(parts))


def _number(*values: Any) -> float | None:
    """The first of `values` that is a finite number."""
    for value in values:
        try:
            if math.isfinite(number := float(value)):
                return number
        except (TypeError, ValueError):
            continue
    return None


def _as_bytes(xmp: Any) -> bytes:
    return xmp.encode() if isinstance(xmp, str) else bytes(xmp or b"")
