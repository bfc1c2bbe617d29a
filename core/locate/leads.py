"""What every method gives back, and the way from its pixels to the map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from ..api.locate import Bounds, Doubt, Lead, Leads, Point, Silhouette, View
from ..engine.job import Job
from ..imagery import GroundImage
from ..vision.pictures import box_of, peaks

_CONTEXT = 2.2  # the side of a lead's window over that of the object
_UNKNOWN_SIZE_METRES = 30.0
_APART_METRES = 5.0
_PEAKS = 8
_NEGLIGIBLE = 0.03  # of the best lead's score
_SMALLEST_WINDOW_PIXELS = 32
_WINDOW_PIXELS = 256  # at least, where the imagery has them


class Locator(Protocol):
    """One photo, prepared against one area."""

    def leads(self, click: Point, count: int, job: Job) -> Leads: ...


def make_lead(
    image: GroundImage,
    point: NDArray[np.float64],
    score: float,
    silhouettes: Sequence[Silhouette] = (),
) -> Lead:
    """From a point and silhouettes in `image`'s pixels."""
    if silhouettes:
        box = box_of(np.vstack([point, *(one.ring for one in silhouettes)]))
        middle, side = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max()
    else:
        middle, side = point, _UNKNOWN_SIZE_METRES / image.resolution
    side = float(np.clip(_CONTEXT * side, _SMALLEST_WINDOW_PIXELS, 2 * max(image.valid.shape)))
    x, y = image.to_crs(point).tolist()
    return Lead(
        point=(x, y),
        score=float(score),
        silhouettes=tuple(replace(one, ring=image.to_crs(one.ring)) for one in silhouettes),
        window=bounds_of(image, np.array([middle - side / 2, middle + side / 2])),
        resolution=side * image.resolution / _WINDOW_PIXELS,
    )


def peak_leads(
    image: GroundImage, heat: NDArray[np.float64], share: float, count: int
) -> list[Lead]:
    """Leads at the highest peaks of `heat`, which divide `share` among them by height."""
    cell = np.divide(image.valid.shape[::-1], heat.shape[::-1])
    smooth = cv2.GaussianBlur(heat, (0, 0), 1.0)
    radius = max(1, round(_APART_METRES / image.resolution / cell[0]))
    found = peaks(smooth, _PEAKS, radius)
    total = sum(smooth[y, x] for x, y in found)
    return [
        make_lead(image, np.add((x, y), 0.5) * cell, share * smooth[y, x] / total)
        for x, y in found[:count]
    ]


def make_leads(
    image: GroundImage,
    view: View,
    leads: Sequence[Lead],
    doubt: Doubt | None,
    heat: NDArray[np.float64],
    footprint: NDArray[np.float64] | None = None,
) -> Leads:
    """`heat` is a likelihood on any grid over all of `image`, and `footprint` is in its pixels."""
    ranked = sorted(leads, key=lambda lead: -lead.score)
    return Leads(
        ranked=tuple(lead for lead in ranked if lead.score >= _NEGLIGIBLE * ranked[0].score),
        view=view,
        doubt=doubt or (None if ranked else Doubt.OFF_IMAGERY),
        heat=(255 * np.sqrt(heat / max(heat.max(), 1e-30))).astype(np.uint8),
        heat_bounds=bounds_of(image, np.array([(0, 0), image.valid.shape[::-1]])),
        photo_footprint=None if footprint is None else image.to_crs(footprint),
    )


def no_leads(
    image: GroundImage, view: View, doubt: Doubt, footprint: NDArray[np.float64] | None = None
) -> Leads:
    return make_leads(image, view, [], doubt, np.zeros((1, 1)), footprint)


def bounds_of(image: GroundImage, pixels: NDArray[np.float64]) -> Bounds:
    west, south, east, north = box_of(image.to_crs(pixels)).tolist()
    return west, south, east, north


def bearing_in(image: GroundImage, degrees: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """The (..., 2) step in pixels that goes one metre on a compass bearing."""
    radians = np.radians(degrees)
    return np.stack([np.sin(radians), np.cos(radians)], axis=-1) @ np.linalg.inv(image.to_ground).T
