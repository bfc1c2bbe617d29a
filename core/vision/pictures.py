"""Small operations on pictures and on points in them.

Points are (x, y) from the picture's top-left corner, so the first pixel's middle is (0.5, 0.5).
"""

from typing import Any

import cv2
import numpy as np


def resize(picture: np.ndarray, size: Any) -> np.ndarray:
    """To `size`, which is (width, height) and is rounded."""
    width, height = (max(1, round(side)) for side in size)
    shrinking = width * height < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def stretch(rgb: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Spread each band over the whole range, which removes haze and colour casts."""
    every = max(1, max(rgb.shape[:2]) // 256)
    sample = rgb[::every, ::every]
    sample = sample.reshape(-1, 3) if valid is None else sample[valid[::every, ::every]]
    if not len(sample):
        return rgb
    low, high = np.percentile(sample, [0.5, 99.5], axis=0)
    table = (np.arange(256)[:, None] - low) * 255 / np.maximum(high - low, 32)
    return cv2.LUT(rgb, table.clip(0, 255).astype(np.uint8)[None])


def project(matrix: np.ndarray, points: Any) -> np.ndarray:
    """Take (..., 2) points through a (3, 3) homography."""
    mapped = np.asarray(points) @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def scaling(x: float, y: float) -> np.ndarray:
    return np.diag([x, y, 1.0])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def rotation(radians: float) -> np.ndarray:
    """Clockwise on the screen."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def warp(
    picture: np.ndarray,
    to_source: np.ndarray,
    size: Any,
    fill: Any = 0,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """A picture of `size` (width, height) whose points show `picture` at `to_source` of them."""
    return cv2.warpPerspective(
        picture,
        translation(-0.5, -0.5) @ to_source @ translation(0.5, 0.5),
        [int(side) for side in size],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=border,
        borderValue=fill,
    )


def cell_centres(columns: int, rows: int) -> np.ndarray:
    """The (rows, columns, 2) middles of a grid's cells."""
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) + 0.5


def corners(box: Any) -> np.ndarray:
    """The (4, 2) ring of a box (x0, y0, x1, y1)."""
    return np.asarray(box, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def box_of(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def mask_box(mask: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)


def sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels under (..., 2) points; zero outside the picture."""
    size = np.array(picture.shape[1::-1])
    x, y = np.moveaxis(np.clip(points, 0, size - 1).astype(int), -1, 0)
    return picture[y, x] * ((points >= 0) & (points < size)).all(axis=-1)


def ring_at(mask: np.ndarray, point: np.ndarray) -> np.ndarray | None:
    """The outer ring of the part of `mask` under `point`, or else of its largest part."""
    rings = cv2.findContours(np.uint8(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    place = (point - 0.5).tolist()
    ranked = sorted(
        (ring for ring in rings if cv2.contourArea(ring) > 0),
        key=lambda ring: (cv2.pointPolygonTest(ring, place, True) > -2, cv2.contourArea(ring)),
    )
    return ranked[-1][:, 0] + 0.5 if ranked else None


def peaks(scores: np.ndarray, count: int, radius: int = 1) -> list[tuple[int, int]]:
    """Column and row of the highest positive local maxima of a map, highest first."""
    highest = cv2.dilate(scores, np.ones((2 * radius + 1,) * 2, np.uint8))
    rows, columns = np.nonzero((scores == highest) & (scores > 0))
    order = np.argsort(-scores[rows, columns])[:count]
    return list(zip(columns[order].tolist(), rows[order].tolist()))
