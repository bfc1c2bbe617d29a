"""How far the clicked object reaches in the photo, which tells how large it is on the map."""

import numpy as np
import torch

from ..engine.job import Job
from ..vision.pictures import resize, ring_at
from ..vision.segmenters import Canvas, Mask, Network
from .features import compare

_SIDE = 256  # at this size SAM sees whole objects rather than their details
_ZOOM = 2.5
_DOUBTFUL, _SURE = 0.3, 0.62  # SAM's estimates of a mask's IoU


class Extents:
    """Gives (n, 2) rings in the photo's pixels, the largest first."""

    def __init__(
        self, rgb: np.ndarray, network: Network | None, descriptors: torch.Tensor, job: Job
    ) -> None:
        self._rgb, self._network, self._descriptors = rgb, network, descriptors
        self._size = np.array(rgb.shape[1::-1])
        self._whole = _canvas(network, rgb, job) if network else None

    def around(self, place: np.ndarray, job: Job) -> list[np.ndarray]:
        if self._network is None or self._whole is None:
            alike = compare(self._descriptors, place / self._size, self._descriptors)
            ring = ring_at(resize(alike, self._size) > 0.3 * alike.max(), place)
            return [] if ring is None else [ring]
        found = _segment(self._whole, place, np.zeros(2), self._size)
        if not found or found[0][1].quality < _DOUBTFUL:  # perhaps it is too small to see
            side = min(int(np.sqrt(self._size.prod()) / _ZOOM) + 1, self._size.min())
            x, y = corner = np.clip(place - side / 2, 0, self._size - side).astype(int)
            canvas = _canvas(self._network, self._rgb[y : y + side, x : x + side], job)
            closer = _segment(canvas, place, corner, np.full(2, side))
            if any(mask.quality >= _SURE for _, mask in closer):
                found = [(ring, mask) for ring, mask in closer if mask.quality > 0.4]
        return [ring for ring, _ in found]


def _canvas(network: Network, rgb: np.ndarray, job: Job) -> Canvas:
    return Canvas(network, resize(rgb, (_SIDE, _SIDE)), _SIDE, job)


def _segment(
    canvas: Canvas, place: np.ndarray, corner: np.ndarray, size: np.ndarray
) -> list[tuple[np.ndarray, Mask]]:
    """Rings and masks, on a canvas that shows `size` pixels of the photo from `corner`."""
    point = (place - corner) * _SIDE / size
    found = [
        (ring * size / _SIDE + corner, mask)
        for mask in canvas.predict([point])
        if (ring := ring_at(mask.inside, point)) is not None
    ]
    return sorted(found, key=lambda pair: -np.ptp(pair[0], axis=0).prod())
