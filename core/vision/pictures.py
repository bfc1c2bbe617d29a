"""Small operations on pictures and on points in them.

Points are (x, y) from the picture's top-left corner, so the first pixel's middle is (0.5, 0.5).
"""

from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Pixel = TypeVar("Pixel", bound=np.generic)


def resize(picture: NDArray[Pixel], size: Any) -> NDArray[Pixel]:
    """To `size`, which is (width, height) and is rounded."""
    width, height = (max(1, round(side)) for side in size)
    shrinking = width * height < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def stretch(rgb: NDArray[np.uint8], valid: NDArray[np.bool_] | None = None) -> NDArray[np.uint8]:
    """Spread each band over the whole range, which removes haze and colour casts."""
    every = max(1, max(rgb.shape[:2]) // 256)
    sample = rgb[::every, ::every]
    sample = sample.reshape(-1, 3) if valid is None else sample[valid[::every, ::every]]
    if not len(sample):
        return rgb
    low, high = np.percentile(sample, [0.5, 99.5], axis=0)
    table = (np.arange(256)[:, None] - low) * 255 / np.maximum(high - low, 32)
    return cv2.LUT(rgb, table.clip(0, 255).astype(np.uint8)[None])


def project(matrix: NDArray[np.floating], points: ArrayLike) -> NDArray[np.float64]:
    """Take (..., 2) points through a (3, 3) homography."""
    mapped = np.asarray(points) @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def scaling(x: float, y: float) -> NDArray[np.float64]:
    return np.diag([x, y, 1.0])


def translation(x: float, y: float) -> NDArray[np.float64]:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def rotation(radians: float) -> NDArray[np.float64]:
    """Clockwise on the screen."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def warp(
    picture: NDArray[Pixel],
    to_source: NDArray[np.float64],
    size: Any,
    fill: Any = 0,
    border: int = cv2.BORDER_CONSTANT,
) -> NDArray[Pixel]:
    """A picture of `size` (width, height) whose points show `picture` at `to_source` of them."""
    return cv2.warpPerspective(
        picture,
        translation(-0.5, -0.5) @ to_source @ translation(0.5, 0.5),
        [int(side) for side in size],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=border,
        borderValue=fill,
    )


def cell_centres(columns: int, rows: int) -> NDArray[np.float64]:
    """The (rows, columns, 2) middles of a grid's cells."""
    return np.stack(np.meshgrid(np.arange(0.5, columns), np.arange(0.5, rows)), axis=-1)


def corners(box: ArrayLike) -> NDArray[np.float64]:
    """The (4, 2) ring of a box (x0, y0, x1, y1)."""
    return np.asarray(box, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def box_of(points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def mask_box(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)


def sample(picture: NDArray[Pixel], points: NDArray[np.float64]) -> NDArray[Pixel]:
    """The pixels under (..., 2) points; zero outside the picture."""
    size = np.array(picture.shape[1::-1])
    x, y = np.moveaxis(np.clip(points, 0, size - 1).astype(int), -1, 0)
    return picture[y, x] * ((points >= 0) & (points < size)).all(axis=-1)


def peaks(scores: NDArray[np.floating], count: int, radius: int = 1) -> list[tuple[int, int]]:
    """Column and row of the highest positive local maxima of a map, highest first."""
    highest = cv2.dilate(scores, np.ones((2 * radius + 1,) * 2, np.uint8))
    rows, columns = np.nonzero((scores == highest) & (scores > 0))
    order = np.argsort(-scores[rows, columns])[:count]
    return list(zip(columns[order].tolist(), rows[order].tolist()))
