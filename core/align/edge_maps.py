"""Where the imagery has edges, and which way they run."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..imagery import GroundImage

_CHROMA_GAIN = 3.5  # a roof often differs from the ground in hue more than in brightness
_SURROUNDINGS = 6.5  # metres: an edge counts by its contrast with a square of this side
_NOISE = 1.0  # grey levels per pixel
_STRIP = 128  # rows
_SMOOTH = np.array([0.15, 0.7, 0.15], np.float32)


@dataclass(frozen=True)
class EdgeMaps:
    """Edges as (cos 2a, sin 2a) of their normal's angle, times a strength from 0 to 1.

    Doubling the angle makes dark-to-light and light-to-dark the same, and makes an edge that
    crosses an outline count against it.

    Attributes:
        fine: (2, height, width), on the image's own grid.
        coarse: (2, height / pooling, width / pooling).
        traits: on the coarse grid, channels last: the two of `coarse`, and the direction (x, y)
            in which the image brightens.
        lightness, redness: on the coarse grid, the image's Y and Cr as bytes.
    """

    fine: torch.Tensor
    coarse: torch.Tensor
    traits: torch.Tensor
    lightness: torch.Tensor
    redness: torch.Tensor
    pooling: int


def edge_maps(image: GroundImage, pooling: int, device: torch.device) -> EdgeMaps:
    height, width = image.valid.shape
    channels = cv2.split(cv2.cvtColor(image.rgb, cv2.COLOR_RGB2YCrCb))
    valid = image.valid.view(np.uint8)
    usable = valid if image.valid.all() else cv2.erode(valid, np.ones((5, 5)))
    side = 2 * round(_SURROUNDINGS / image.resolution / 2) + 1
    fine = np.empty((2, height, width), np.float32)
    traits = np.empty((height // pooling, width // pooling, 4), np.float32)
    # Strips stay in the processor's cache, which halves the time.
    for top in range(0, height - pooling + 1, _STRIP):
        above = min(top, side // 2 + 3)
        rows, own = slice(top - above, top + _STRIP + side // 2 + 3), slice(above, above + _STRIP)
        planes = _edges([channel[rows] for channel in channels], usable[rows], side, pooling > 1)
        fine[0, top : top + _STRIP], fine[1, top : top + _STRIP] = planes[0][own], planes[1][own]
        pooled = [_pooled(plane[own], pooling) for plane in planes]
        cv2.merge(pooled, traits[top // pooling : (top + _STRIP) // pooling])
    fine[:, height // pooling * pooling :] = 0

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(device)

    coarse = fine if pooling == 1 else traits.transpose(2, 0, 1)[:2].copy()
    lightness, redness = (tensor(_pooled(channel, pooling)) for channel in channels[:2])
    return EdgeMaps(tensor(fine), tensor(coarse), tensor(traits), lightness, redness, pooling)


def _edges(
    channels: list[np.ndarray], usable: np.ndarray, side: int, sharp: bool
) -> list[np.ndarray]:
    """The four traits, from the structure tensor of Y, Cr and Cb."""
    dx, dy = _gradients(channels[0], 1)
    xx, yy, xy = dx * dx, dy * dy, dx * dy
    for chroma in channels[1:]:
        # At the fine level, colour is mostly compression and dithering noise.
        cx, cy = _gradients(cv2.GaussianBlur(chroma, (3, 3), 0) if sharp else chroma, _CHROMA_GAIN)
        cv2.accumulateSquare(cx, xx)
        cv2.accumulateSquare(cy, yy)
        cv2.accumulateProduct(cx, cy, xy)
    strength, along, across = (
        cv2.sepFilter2D(part, -1, _SMOOTH, _SMOOTH) for part in (xx + yy, xx - yy, xy + xy)
    )
    np.sqrt(strength, out=strength)
    # Saturating the strength lets a faint eave count nearly as much as a black shadow.
    scale = cv2.blur(strength, (side, side))
    scale += strength
    scale += _NOISE
    scale *= strength
    scale += 1e-3
    if not usable.all():
        scale[usable == 0] = np.inf
    strength += 2 * _NOISE
    return [along / scale, across / scale, dx / strength, dy / strength]


def _gradients(channel: np.ndarray, gain: float) -> tuple[np.ndarray, np.ndarray]:
    plane = channel.astype(np.float32)
    return cv2.Scharr(plane, -1, 1, 0, scale=gain / 32), cv2.Scharr(
        plane, -1, 0, 1, scale=gain / 32
    )


def _pooled(plane: np.ndarray, pooling: int) -> np.ndarray:
    if pooling == 1:
        return plane
    height, width = (side // pooling for side in plane.shape)
    whole = plane[: height * pooling, : width * pooling]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def doubled(normals: torch.Tensor) -> torch.Tensor:
    """(..., 2) unit normals in the form that the maps hold."""
    x, y = normals.unbind(-1)
    return torch.stack([x * x - y * y, 2 * x * y], -1)
