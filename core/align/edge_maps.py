"""Where the imagery has edges, and which way they run."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..imagery import GroundImage

_CHROMA_GAIN = 3.5  # a roof often differs from the ground in hue more than in brightness
_SURROUNDINGS = 6.5  # metres: an edge counts by its contrast with a square of this side
_NOISE = 1.0  # grey levels per pixel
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
    lightness, *chroma = cv2.split(cv2.cvtColor(image.rgb, cv2.COLOR_RGB2YCrCb))
    dx, dy = _gradients(lightness, 1)
    xx, yy, xy = dx * dx, dy * dy, dx * dy
    for channel in chroma:
        # At the fine level, colour is mostly compression and dithering noise.
        cx, cy = _gradients(
            cv2.GaussianBlur(channel, (3, 3), 0) if pooling > 1 else channel, _CHROMA_GAIN
        )
        cv2.accumulateSquare(cx, xx)
        cv2.accumulateSquare(cy, yy)
        cv2.accumulateProduct(cx, cy, xy)
    energy, along, across = (
        cv2.sepFilter2D(part, -1, _SMOOTH, _SMOOTH) for part in (xx + yy, xx - yy, xy + xy)
    )
    strength = np.sqrt(energy)
    side = 2 * round(_SURROUNDINGS / image.resolution / 2) + 1
    # Saturating the strength lets a faint eave count nearly as much as a black shadow.
    scale = cv2.blur(strength, (side, side))
    scale += strength
    scale += _NOISE
    scale *= strength
    scale += 1e-3
    if not image.valid.all():
        scale[cv2.erode(image.valid.view(np.uint8), np.ones((5, 5))) == 0] = np.inf
    fine = np.empty((2, *scale.shape), np.float32)
    np.divide(along, scale, out=fine[0])
    np.divide(across, scale, out=fine[1])
    strength += 2 * _NOISE
    dx /= strength
    dy /= strength
    traits = [_pooled(plane, pooling) for plane in (*fine, dx, dy)]

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(device)

    return EdgeMaps(
        fine=tensor(fine),
        coarse=tensor(fine if pooling == 1 else np.stack(traits[:2])),
        traits=tensor(cv2.merge(traits)),
        lightness=tensor(_pooled(lightness, pooling)),
        redness=tensor(_pooled(chroma[0], pooling)),
        pooling=pooling,
    )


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
