"""What every method gives back, and the way from its pixels to the map."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from ..api.locate import Bounds, Lead, Leads, Point, Verdict
from ..engine.job import Job
from ..imagery import GroundImage
from ..vision.pictures import box_of, peaks

_CONTEXT = 2.4  # the side of a lead's window over that of the object
_UNKNOWN_SIZE_METRES = 32.0
_APART_METRES = 5.0
_NEGLIGIBLE = 0.03  # of the best lead's score
_SMALLEST_WINDOW_PIXELS = 32
_WINDOW_PIXELS = (
    256  # at least, where the imagery has them; whole pixels are merged above twice that
)


class Locator(Protocol):
    """One photo, prepared against one area."""

    def leads(self, click: Point, count: int, job: Job) -> Leads: ...


def make_lead(
    image: GroundImage,
    point: np.ndarray,
    score: float,
    shapes: Sequence[np.ndarray] = (),
    is_box: bool = False,
) -> Lead:
    """From a point and rings in `image`'s pixels."""
    if shapes:
        box = box_of(np.vstack([point, *shapes]))
        middle, side = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max()
    else:
        middle, side = point, _UNKNOWN_SIZE_METRES / image.resolution
    side = float(np.clip(_CONTEXT * side, _SMALLEST_WINDOW_PIXELS, 2 * max(image.valid.shape)))
    x, y = image.to_crs(point).tolist()
    return Lead(
        point=(x, y),
        score=float(score),
        shapes=tuple(image.to_crs(shape) for shape in shapes),
        window=bounds_of(image, np.array([middle - side / 2, middle + side / 2])),
        resolution=side * image.resolution / _WINDOW_PIXELS,
        is_box=is_box,
    )


def peak_leads(image: GroundImage, heat: np.ndarray, share: float, count: int) -> list[Lead]:
    """Leads at the highest peaks of `heat`, which divide `share` among them by height."""
    cell = np.divide(image.valid.shape[::-1], heat.shape[::-1])
    smooth = cv2.GaussianBlur(heat, (0, 0), 1.0)
    radius = max(1, round(_APART_METRES / image.resolution / cell[0]))
    found = peaks(smooth, 8, radius)
    total = sum(smooth[y, x] for x, y in found)
    return [
        make_lead(image, np.add((x, y), 0.5) * cell, share * smooth[y, x] / total)
        for x, y in found[:count]
    ]


def make_leads(
    image: GroundImage,
    leads: Sequence[Lead],
    verdict: Verdict,
    heat: np.ndarray,
    footprint: np.ndarray | None = None,
) -> Leads:
    """`leads` come best first. `heat` is a likelihood on any grid over all of `image`."""
    return Leads(
        ranked=tuple(lead for lead in leads if lead.score >= _NEGLIGIBLE * leads[0].score),
        verdict=verdict if leads else Verdict.NO_MATCH,
        heat=(255 * np.sqrt(heat / max(heat.max(), 1e-30))).astype(np.uint8),
        heat_bounds=bounds_of(image, np.array([(0, 0), image.valid.shape[::-1]])),
        photo_footprint=None if footprint is None else image.to_crs(footprint),
    )


def bounds_of(image: GroundImage, pixels: np.ndarray) -> Bounds:
    west, south, east, north = box_of(image.to_crs(pixels)).tolist()
    return west, south, east, north


def bearing_in(image: GroundImage, degrees: np.ndarray | float) -> np.ndarray:
    """The (..., 2) step in pixels that goes one metre on a compass bearing."""
    radians = np.radians(degrees)
    return np.stack([np.sin(radians), np.cos(radians)], axis=-1) @ np.linalg.inv(image.to_ground).T
