"""How far the clicked object reaches in the photo, which tells how large it is on the map."""

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from ..api.locate import Silhouette
from ..engine.job import Job
from ..roofs.polygons import trace
from ..vision.pictures import resize
from ..vision.segmenters import Canvas, Network
from .features import compare

_SIDE, _ZOOMED_SIDE = 384, 256
_ZOOM = 5
_TINY = 0.025  # of the photo's side: SAM can hardly see less without zooming
_SURE = 0.7  # SAM's estimate of a mask's IoU
_ALIKE = 0.3  # of the greatest likeness to the place clicked
_FEWEST_PIXELS = 6


class Extents:
    def __init__(
        self, rgb: NDArray[np.uint8], network: Network | None, features: torch.Tensor, job: Job
    ) -> None:
        """`features` are the photo's descriptors, which serve where there is no SAM."""
        self._rgb, self._network, self._features = rgb, network, features
        self._size = np.array(rgb.shape[1::-1])
        self._whole = Canvas(network, resize(rgb, (_SIDE, _SIDE)), _SIDE, job) if network else None

    def around(self, place: NDArray[np.float64], job: Job) -> list[Silhouette]:
        """What may have been meant, in the photo's pixels, the largest first."""
        if self._network is None or self._whole is None:
            alike = compare(self._features, place / self._size, self._features)
            shape = trace(resize(alike, self._size) - _ALIKE * alike.max(), place)
            return [] if shape.is_empty else [Silhouette(_ring(shape))]
        found = self._segmented(self._whole, place, np.zeros(2), self._size)
        tiny = _TINY * np.sqrt(self._size.prod())
        if not found or any(_side(one) < tiny and one.quality < _SURE for one in found):
            side = min(int(np.sqrt(self._size.prod()) / _ZOOM) + 1, self._size.min())
            x, y = corner = np.clip(place - side / 2, 0, self._size - side).astype(int)
            part = resize(self._rgb[y : y + side, x : x + side], (_ZOOMED_SIDE,) * 2)
            canvas = Canvas(self._network, part, _ZOOMED_SIDE, job)
            closer = self._segmented(canvas, place, corner, np.full(2, side))
            found = [one for one in found if _side(one) >= tiny]
            found += [one for one in closer if _side(one) < 2 * tiny]
        return sorted(found, key=_side, reverse=True)

    def _segmented(
        self,
        canvas: Canvas,
        place: NDArray[np.float64],
        corner: NDArray[np.float64],
        size: NDArray[np.int_],
    ) -> list[Silhouette]:
        """On a canvas that shows `size` pixels of the photo from `corner`."""
        scale = size / canvas.shape
        point = (place - corner) / scale
        return [
            Silhouette(_ring(shape) * scale + corner, mask.quality)
            for mask in canvas.predict([point])
            if (shape := trace(mask.logits, point)).area >= _FEWEST_PIXELS
        ]


def _ring(shape: shapely.Polygon) -> NDArray[np.float64]:
    return shapely.get_coordinates(shape.exterior)


def _side(silhouette: Silhouette) -> float:
    return float(np.sqrt(shapely.Polygon(silhouette.ring).area))
