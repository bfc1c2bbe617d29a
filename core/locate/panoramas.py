"""A drone's panorama, redrawn as the photo of a very wide lens that looks straight down."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..api.locate import Camera, Point
from ..vision.pictures import cell_centres, resize
from .photos import Photo

_SIDE = 1024
_REACH = 2.5  # the ground shown to each side, in heights of the camera
_LEAST_SWEEP = 300.0  # degrees; less would leave much of that picture empty


@dataclass(frozen=True)
class _Flattened(Photo):
    """`rgb` and `camera` are the redrawn photo's; clicks are still on the panorama."""

    panorama: Camera = Camera()  # noqa: RUF009 - frozen

    def to_working(self, click: Point) -> NDArray[np.float64]:
        """Not a number for a click that is too near the horizon to be in the picture."""
        right, down = (np.add(click, 0.5) - _middle(self)) * _radians_per_pixel(self)
        away = np.array([np.sin(right), -np.cos(right)]) / np.tan(max(down, 1e-6)) / _REACH
        return (away + 1) * _SIDE / 2 if np.abs(away).max() < 1 else np.full(2, np.nan)


def looking_down(photo: Photo) -> Photo:
    """Any photo that is no full panorama stays as it is."""
    if (photo.camera.sweep or 0) < _LEAST_SWEEP:
        return photo
    camera = replace(photo.camera, sweep=None, pitch=-90.0, roll=0.0, focal=1 / (_REACH * 8**0.5))
    flat = _Flattened(
        photo.size, photo.preview, photo.rgb, camera, photo.view, panorama=photo.camera
    )
    x, y = np.moveaxis(cell_centres(2 * _SIDE, 2 * _SIDE) / _SIDE - 1, -1, 0) * _REACH
    angles = np.stack([np.arctan2(x, -y), np.arctan2(1, np.hypot(x, y))], axis=-1)
    places = (
        (angles / _radians_per_pixel(flat) + _middle(flat)) * photo.preview.shape[1] / photo.size[0]
    )
    rgb = cv2.remap(
        photo.preview, np.float32(places - 0.5), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return replace(flat, rgb=resize(rgb, (_SIDE, _SIDE)))


def _middle(photo: _Flattened) -> NDArray[np.float64]:
    """The pixel on the horizon at the panorama's heading."""
    return np.multiply(photo.size, (0.5, photo.panorama.horizon))


def _radians_per_pixel(photo: _Flattened) -> float:
    return float(np.radians(photo.panorama.sweep or 360) / photo.size[0])
