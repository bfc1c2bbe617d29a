"""Oblique photos made from overhead imagery. The ground is taken to be flat."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...vision.pictures import project, resize, rotation, scaling, translation, warp
from ..poses import Lens
from .examples import RESOLUTION

_MOST_TILT = 50
_SMALLEST_SPAN_METRES = 25


def simulate_view(
    ground: NDArray[np.uint8],
    mask: NDArray[np.bool_],
    box: NDArray[np.float64],
    side: int,
    rng: np.random.Generator,
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """A square photo of the object in `mask` from a random pose, and a click on the object."""
    x0, y0, x1, y1 = np.ceil(box - (1, 1, 0, 0)).astype(int).clip(min=0)
    inside = np.argwhere(mask[y0:y1, x0:x1])[:, ::-1] + (x0, y0) + 0.5
    # Halfway between two of its pixels is nearer its middle, where people click.
    pairs = inside[rng.integers(len(inside), size=(8, 2))].mean(axis=1)
    target = next((p for p in pairs if mask[int(p[1]), int(p[0])]), inside[0])

    span = max((box[2:] - box[:2]).max(), _SMALLEST_SPAN_METRES / RESOLUTION / 2)
    span *= rng.uniform(2, 5)
    size = np.full(2, 2 * side)  # drawn large and then shrunk, against aliasing
    lens = Lens(rng.uniform(0, _MOST_TILT), rng.uniform(0.6, 1.2))
    view = rotation(rng.uniform(0, 2 * np.pi)) @ scaling(*span / size) @ lens.to_ground(size)
    click = rng.uniform(0.15, 0.85, 2) * size
    view = translation(*target - project(view, click)) @ view
    photo = resize(warp(ground, view, size, fill=(110, 110, 110)), (side, side))
    return _in_other_light(photo, rng), click / 2


def _in_other_light(rgb: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    gains = rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3)
    table = 255 * gains * (np.arange(256)[:, None] / 255) ** rng.uniform(0.8, 1.2)
    return cv2.LUT(rgb, table.clip(0, 255).astype(np.uint8)[None])
