"""Painting what looks like a roof from above and is none: pools and courts. Banepa has neither."""

from __future__ import annotations

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import affinity

from ..core.geometry import rasterise

_TRIES, _MOST_DECOYS = 60, 5
_COURT_SHARE, _PAINTED_ROOFS = 0.2, 0.5
_PAVINGS = (235, 228, 212), (214, 196, 170), (245, 243, 238), (176, 172, 166), (196, 150, 124)
_WATERS = (130, 215, 215), (80, 175, 220), (190, 230, 230), (45, 110, 160), (110, 185, 160)
_COURTS = (70, 115, 85), (165, 90, 65), (70, 100, 150), (130, 130, 125)
_ROOFS = (170, 85, 65), (190, 190, 185), (95, 95, 100), (150, 120, 95), (110, 130, 150)
_LINES = ((235, 235, 235),)
Palette = tuple[tuple[int, int, int], ...]


def with_decoys(
    rgb: NDArray[np.uint8],
    roofs: NDArray[np.object_],
    metres: float,
    generator: np.random.Generator,
) -> NDArray[np.uint8]:
    """`roofs` are in the picture's pixels, which are `metres` across.

    Some are painted too, or the network would learn that whatever looks painted is no roof.
    """
    painted, taken = rgb.astype(np.float32), shapely.union_all(roofs)
    is_free, count = ~rasterise(roofs, rgb.shape), 0
    grain = 0.2 * (painted - cv2.GaussianBlur(painted, (0, 0), 3))

    def paint(area: NDArray[np.bool_], colour: NDArray[np.float64]) -> None:
        cover = cv2.GaussianBlur(np.float32(area), (0, 0), 0.7)[..., None]
        painted[:] += cover * (colour + grain - painted)

    for roof in roofs[generator.random(len(roofs)) < _PAINTED_ROOFS]:
        inside, colour = rasterise(roof, rgb.shape), _shade_of(_ROOFS, generator)
        paint(inside, colour)
        paint(inside & rasterise(_one_slope(roof), rgb.shape), colour * generator.uniform(0.7, 1))
    for _ in range(_TRIES):
        parts = _court(generator) if generator.random() < _COURT_SHARE else _pool(generator)
        turn = np.exp(2j * np.pi * generator.random()) / metres
        x, y = generator.uniform(0, len(rgb), 2)
        matrix = [turn.real, -turn.imag, turn.imag, turn.real, x, y]
        shapes = [affinity.affine_transform(shape, matrix) for shape, _ in parts]
        if count < _MOST_DECOYS and (shapes[0] & taken).area < 0.15 * shapes[0].area:
            count, taken = count + 1, taken | shapes[0]
            for shape, (_, palette) in zip(shapes, parts):
                paint(rasterise(shape, rgb.shape) & is_free, _shade_of(palette, generator))
    return painted.clip(0, 255).astype(np.uint8)


def _shade_of(palette: Palette, generator: np.random.Generator) -> NDArray[np.float64]:
    return generator.choice(palette) * generator.uniform(0.8, 1.05) + generator.normal(0, 6, 3)


def _one_slope(roof: shapely.Geometry) -> shapely.Geometry:
    """The half on one side of a ridge through its middle."""
    a, b, c, d = shapely.get_coordinates(shapely.oriented_envelope(roof))[:4]
    return shapely.Polygon([a, b, (b + c) / 2, (a + d) / 2])


def _pool(generator: np.random.Generator) -> list[tuple[shapely.Geometry, Palette]]:
    """In metres, from the bottom layer up."""
    length, width, rounding = generator.uniform((4, 2.5, 0), (10, 5, 1.2))
    water = shapely.box(0, 0, length, width).buffer(-rounding).buffer(rounding)
    west, south, east, north = generator.uniform(0.6, 3.5, 4)
    return [(shapely.box(-west, -south, length + east, width + north), _PAVINGS), (water, _WATERS)]


def _court(generator: np.random.Generator) -> list[tuple[shapely.Geometry, Palette]]:
    length, width = generator.uniform((14, 8), (24, 11))
    field = shapely.box(0, 0, length, width)
    halves = [shapely.box(0, 1, length / 2, width - 1), shapely.box(0, 1, length, width - 1)]
    lines = shapely.union_all(shapely.boundary([field, *halves])).buffer(0.08)
    return [(field.buffer(2, join_style="mitre"), _COURTS), (field, _COURTS), (lines, _LINES)]
