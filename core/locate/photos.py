"""Decoding photos. The dock shows these same pixels, so the pixel clicked is the pixel used."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ..api.errors import InputError
from ..api.locate import MOST_MEGAPIXELS, Camera, OpenPhoto, PhotoInfo, Point, ReadCameras, View
from ..engine.job import Job
from ..vision.memo import Memo, file_stamp
from ..vision.pictures import resize
from .tags import Tags, is_handheld, proven_view, read_camera

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `_opened` has its own limit, with a clearer refusal

_FORMATS = ("JPEG", "PNG", "TIFF", "HEIF")
_RAW_SUFFIXES = (".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2")
_SEAMLESS = 0.4  # of the difference between columns that lie well apart
_PREVIEW_SIDE = 4096
_WORKING_SIDE = 1024
_photos = Memo(4)


@dataclass(frozen=True)
class Photo:
    """An upright photo of `size` (width, height), with two smaller (h, w, 3) uint8 copies."""

    size: tuple[int, int]
    preview: NDArray[np.uint8]
    rgb: NDArray[np.uint8]
    camera: Camera
    view: View
    is_view_known: bool = True

    def to_working(self, click: Point) -> NDArray[np.float64]:
        """A click as a place on `rgb`, measured from the picture's corner."""
        return (np.add(click, 0.5)) * self.rgb.shape[1::-1] / self.size


def read_photo(path: str) -> Photo:
    return _photos.get(file_stamp(path), lambda: decode_photo(path))


def decode_photo(path: str) -> Photo:
    with _opened(path) as image:
        tags, stored = Tags.of(image), image.size
        image.draft("RGB", (_PREVIEW_SIDE // 2, _PREVIEW_SIDE // 2))
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            ImageOps.exif_transpose(image, in_place=True)
        turned = (image.width > image.height) != (stored[0] > stored[1])
        preview = _shrunk(_eight_bit(image), _PREVIEW_SIDE)
    rgb = _shrunk(preview, _WORKING_SIDE)
    size = (stored[1], stored[0]) if turned else stored
    camera = read_camera(tags, size)
    if camera.sweep is None and _wraps_round(rgb):
        camera = replace(camera, sweep=360.0)
    proven = proven_view(tags, camera)
    guess = View.GROUND if is_handheld(tags, camera) or _shows_sky(rgb) else View.DRONE
    return Photo(size, preview, rgb, camera, proven or guess, proven is not None)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    name = Path(path).name
    raw = InputError(f"{name} is a camera's raw file; export it as a JPEG and use that.")
    if Path(path).suffix.lower() in _RAW_SUFFIXES:
        raise raw
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if (megapixels := image.width * image.height / 1e6) > MOST_MEGAPIXELS:
                raise InputError(
                    f"{name} has {megapixels:.0f} megapixels and the limit is {MOST_MEGAPIXELS}; "
                    "use a smaller copy."
                )
            if image.format == "TIFF" and _is_raw(image):
                raise raw
            yield image
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow raises all of these
        raise InputError(
            f"{name} is not a complete JPEG, PNG, TIFF or HEIC photo; copy it again."
        ) from error


def _is_raw(image: Image.Image) -> bool:
    """Such a file is a TIFF whose first picture, which Pillow reads, is only a thumbnail."""
    tags = image.getexif()
    return ExifTags.Base.DNGVersion in tags or bool(tags.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _eight_bit(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode[0] in "IF":  # one deep band, which `convert` would clip to white
        image = Image.fromarray(
            cv2.normalize(np.asarray(image, np.float32), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        )
    return np.array(image.convert("RGB"))


def _shrunk(rgb: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    scale = side / max(rgb.shape[:2])
    return rgb if scale >= 1 else resize(rgb, np.multiply(rgb.shape[1::-1], scale))


def _wraps_round(rgb: NDArray[np.uint8]) -> bool:
    """Whether it is 2:1 and its right edge runs on into its left, as in an untagged 360° photo."""
    height, width, _ = rgb.shape
    if abs(width / height - 2) > 0.04:
        return False
    columns = resize(rgb, (width, 64)).astype(float)
    seam = np.abs(columns[:, 0] - columns[:, -1]).mean()
    return bool(seam < _SEAMLESS * np.abs(columns - np.roll(columns, width // 16, axis=1)).mean())


def _shows_sky(rgb: NDArray[np.uint8]) -> bool:
    """Whether most of the top edge is smooth, bright and bluish, as ground seldom is."""
    top = resize(rgb, (64, 64))[:6].astype(float)
    smooth = np.abs(np.diff(top, axis=1, append=top[:, -1:])).max(axis=2) < 8
    return bool((smooth & (top[..., 2] > top[..., 0] + 8) & (top[..., 2] > 130)).mean() > 0.6)


def open_photo(request: OpenPhoto, job: Job) -> PhotoInfo:
    photo = read_photo(request.path)
    preview = photo.preview if request.with_preview else None
    return PhotoInfo(
        request.path, photo.size, photo.camera, photo.view, preview, photo.is_view_known
    )


def read_cameras(request: ReadCameras, job: Job) -> list[Camera]:
    cameras = []
    for number, path in enumerate(request.paths):
        job.progress(number / len(request.paths))
        try:
            with _opened(path) as image:
                cameras.append(read_camera(Tags.of(image), image.size))
        except InputError:
            cameras.append(Camera())
    return cameras


HANDLERS = {OpenPhoto: open_photo, ReadCameras: read_cameras}
