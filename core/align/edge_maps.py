"""Where the imagery has edges, and which way they run."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..imagery import OPAQUE, GroundImage

FULL_STRENGTH = 127  # the maps hold bytes, and this stands for 1
_WIDE_PIXEL = 1.0  # metres, roughly, on the grid of the wide search; the survey's are twice that
_CHROMA_GAIN = 3.5  # a roof often differs from the ground in hue more than in brightness
_SURROUNDINGS = 6.5  # metres: an edge counts by its contrast with a square of this side
_NOISE = 1.0  # grey levels per pixel
_STRIP = 96  # rows; a multiple of every pooling
_FILTER_REACH = 2  # pixels that the gradient and the smoothing read around each
_SOBEL_GAIN = 8  # of the gradient, over grey levels per pixel
_SMOOTH = np.array([0.15, 0.7, 0.15], np.float32)
_TENT = np.array([1, 3, 3, 1], np.float32) / 8
Plane = NDArray[np.float32]


@dataclass(frozen=True)
class EdgeMaps:
    """Edges as (cos 2a, sin 2a) of their normal's angle, times a strength up to FULL_STRENGTH.

    Doubling the angle makes dark-to-light and light-to-dark the same, and makes an edge that
    crosses an outline count against it.

    Attributes:
        pooled: for 1 and each of `poolings`, (2, height / pooling, width / pooling).
        traits: (height, width, 4) uint8: the two bytes of the edge, the lightness (0 without
            imagery), and the greenness plus 128. One read fetches them all.
    """

    pooled: dict[int, torch.Tensor]
    traits: torch.Tensor


def poolings(pixel: float) -> tuple[int, int]:
    """How many pixels of this many metres make one of the wide search, and one of the survey."""
    wide = max(round(_WIDE_PIXEL / pixel), 1)
    return wide, 2 * wide if pixel < 2 * _WIDE_PIXEL else 1


def edge_maps(image: GroundImage, device: torch.device) -> EdgeMaps:
    width, height = image.size
    reach = round(_SURROUNDINGS / image.resolution / 2)
    context = reach + _FILTER_REACH
    wide, coarsest = poolings(image.resolution)
    pooled: dict[int, NDArray[np.generic]] = {
        pooling: np.empty((2, height // pooling, width // pooling), np.int8)
        for pooling in {1, wide}
    }
    traits = np.empty((height, width, 4), np.uint8)
    # Strips stay in the processor's cache, which halves the time.
    for top in range(0, height, _STRIP):
        above, strip = min(top, context), slice(top, top + _STRIP)
        rows, own = slice(top - above, strip.stop + context), slice(above, above + _STRIP)
        channels = cv2.split(cv2.cvtColor(image.pixels[rows], cv2.COLOR_BGR2YCrCb))
        valid = cv2.extractChannel(image.pixels[rows], 3) == OPAQUE
        edges = _edges(channels, valid, 2 * reach + 1, own)
        for pooling, maps in pooled.items():
            for plane, whole in zip(edges, maps):
                whole[top // pooling : strip.stop // pooling] = _pooled(plane, pooling)
        lightness, red, blue = (channel[own] for channel in channels)
        greenness = cv2.addWeighted(red, -1, blue, -0.5, 128 * 2.5)
        lightness = cv2.max(lightness, 1) * valid[own].view(np.uint8)
        cv2.merge([*pooled[1][:, strip].view(np.uint8), lightness, greenness], traits[strip])
    if coarsest > wide:
        pooled[coarsest] = np.stack([_halved(plane) for plane in pooled[wide]])
    tensors = {pooling: torch.from_numpy(maps).to(device) for pooling, maps in pooled.items()}
    return EdgeMaps(tensors, torch.from_numpy(traits).to(device))


def _edges(
    channels: list[NDArray[np.uint8]], valid: NDArray[np.bool_], side: int, own: slice
) -> list[NDArray[np.int16]]:
    """The two maps for the `own` rows. Memory sets the pace, so planes are changed in place."""
    xx, yy, xy = _structure_tensor(*channels)
    strength, along, across = xx + yy, np.subtract(xx, yy, out=xx), xy
    strength = cv2.sqrt(cv2.sepFilter2D(strength, -1, _SMOOTH, _SMOOTH, dst=yy), dst=strength)
    # Saturating the strength lets a faint eave count nearly as much as a black shadow.
    scale = cv2.blur(strength, (side, side))[own]
    scale += strength[own]
    scale += _NOISE * _SOBEL_GAIN
    scale *= strength[own]
    scale += 1e-3
    if not valid.all():
        usable = cv2.erode(valid.view(np.uint8), np.ones((2 * _FILTER_REACH + 1,) * 2))
        scale[usable[own] == 0] = np.inf
    maps = []
    for part, factor in ((along, 1), (across, 2)):
        smooth = cv2.sepFilter2D(part, -1, _SMOOTH, _SMOOTH, dst=yy)[own]
        maps.append(cv2.divide(smooth, scale, scale=factor * FULL_STRENGTH, dtype=cv2.CV_16S))
    return maps


def _structure_tensor(
    lightness: NDArray[np.uint8], *chroma: NDArray[np.uint8]
) -> tuple[Plane, Plane, Plane]:
    """The xx, yy and xy products of the gradients, summed over Y, Cr and Cb."""
    xx, yy, xy = _products(lightness)
    for channel in chroma:
        for total, product in zip((xx, yy, xy), _products(channel)):
            cv2.scaleAdd(product, _CHROMA_GAIN**2, total, dst=total)
    return xx, yy, xy


def _products(channel: NDArray[np.uint8]) -> Iterator[Plane]:
    dx, dy = (cv2.Sobel(channel, cv2.CV_16S, *axis) for axis in ((1, 0), (0, 1)))
    for first, second in ((dx, dx), (dy, dy), (dx, dy)):
        yield cv2.multiply(first, second, dtype=cv2.CV_32F)


def _pooled(plane: NDArray[np.int16], pooling: int) -> NDArray[np.int16]:
    height, width = (side // pooling for side in plane.shape)
    whole = plane[: height * pooling, : width * pooling]
    if pooling == 1 or not whole.size:
        return whole[:height, :width]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def _halved(plane: NDArray[np.int8]) -> Plane:
    """With a plain mean, a peak's height would depend on how the walls fall on the pixels."""
    smooth = cv2.sepFilter2D(plane.astype(np.int16), cv2.CV_32F, _TENT, _TENT, anchor=(1, 1))
    return smooth[:-1:2, :-1:2]


def doubled(normals: torch.Tensor) -> torch.Tensor:
    """(..., 2) unit normals in the form that the maps hold."""
    x, y = normals.unbind(-1)
    return torch.stack([x * x - y * y, 2 * x * y], -1)
