"""From the network's answer to one blob of dots for each roof."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from ..roofs.polygons import trace
from .view import DOT_PIXELS, DOTS_PER_CELL, MappedView

_LEAST_ROOF, _LEAST_MIDDLE = 0.35, 0.25  # chances
_PEAK_DOTS, _OF_PEAK = 15, 0.6  # a middle is at least this much of the highest in such a square
_REACH_DOTS = 6  # of a roof beyond its middle
_FEWEST_DOTS = 16
_FULL_DEPTH_DOTS = 5.0  # narrower blobs are often strips beside a mapped roof


@dataclass(frozen=True)
class Blob:
    """`shape` is in pixels. `strength`, from 0 to 1, is how surely the network sees one roof."""

    shape: shapely.Polygon
    strength: float


def chances_by_dot(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """For (rows, columns) cells."""
    return expit(cv2.resize(logits, None, fx=DOTS_PER_CELL, fy=DOTS_PER_CELL))


def blobs_in(
    view: MappedView, roof: NDArray[np.float32], middle: NDArray[np.float32]
) -> list[Blob]:
    """The maps are chances by dot. Roofs that touch are told apart by the dip between middles."""
    is_roof = (roof > _LEAST_ROOF) & view.valid_dots & ~view.mapped_dots
    is_roof = ndimage.binary_opening(is_roof, np.ones((3, 3)))
    peak = cv2.dilate(middle, np.ones((_PEAK_DOTS, _PEAK_DOTS), np.uint8))
    seeds, _ = ndimage.label(is_roof & (middle > np.maximum(_LEAST_MIDDLE, _OF_PEAK * peak)))
    distance, (rows, columns) = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = np.where(is_roof & (distance < _REACH_DOTS), seeds[rows, columns], 0)
    blobs = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        if (dots := inside.sum()) < _FEWEST_DOTS:
            continue
        depth = cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_L2, 3).max()
        inner_half = np.sort(middle[box][inside])[dots // 2 :]
        strength = roof[box][inside].mean() * inner_half.mean() * min(depth / _FULL_DEPTH_DOTS, 1)
        pixels = np.kron(inside, np.ones((DOT_PIXELS, DOT_PIXELS), np.float32))
        corner = DOT_PIXELS * np.array([box[1].start, box[0].start])
        if not (shape := trace(pixels, None)).is_empty:
            blobs.append(Blob(shapely.transform(shape, corner.__add__), float(strength)))
    return blobs
