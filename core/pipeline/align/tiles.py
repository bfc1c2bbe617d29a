"""Cutting the work into windows of imagery, and keeping the engine fed with them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Callable

import numpy as np
from numpy.typing import NDArray

from ...api.engine import Answer, Request
from ...api.imagery import Patch
from ..extent import Extent
from ..imagery import Imagery
from ..work import Work
from .layout import Groups

TILE_PIXELS = 1400
# Wide margins call for larger windows, or most of the work would be done twice.
_MARGINS_ACROSS, _MOST_TILE_PIXELS = 12, 2800
_SMALL_TILE_PIXELS = 300  # below this side, a window's overhead outweighs its pixels
_LARGEST_GROUP_PIXELS = 2400  # a larger group is judged by this much of it
_IN_FLIGHT = min(os.cpu_count() or 1, 8)  # one for each of the engine's threads, beside the newest


@dataclass(frozen=True)
class Tile:
    groups: NDArray[np.int_]
    window: Extent


def cut(
    groups: Groups, resolution: float, margin: float, districts: NDArray[np.int_] | None = None
) -> list[Tile]:
    """Windows that hold every group with `margin` metres around it, and little empty ground.

    Groups with the same number in `districts` stay together, and come in the order of those.
    """
    if not len(groups):
        return []
    pixel = resolution / np.linalg.norm(groups.to_ground, axis=1)  # in CRS units
    reach, padding = _LARGEST_GROUP_PIXELS * pixel, margin / resolution * pixel
    huge = groups.bounds[:, 2:] - groups.bounds[:, :2] > reach
    low = np.where(huge, groups.vertex - reach / 2, groups.bounds[:, :2]) - padding
    high = np.where(huge, groups.vertex + reach / 2, groups.bounds[:, 2:]) + padding
    largest = max(TILE_PIXELS, min(_MARGINS_ACROSS * margin / resolution, _MOST_TILE_PIXELS))
    overlap = 2 * margin / resolution
    if districts is None:
        return [
            Tile(rows, Extent.around([low[rows], high[rows]]))
            for rows in _gathered(low, high, pixel, largest, overlap)
        ]
    order = np.argsort(districts, kind="stable")
    first = np.flatnonzero(np.diff(districts[order], prepend=-1))
    members = np.split(order, first[1:])
    low, high = np.minimum.reduceat(low[order], first), np.maximum.reduceat(high[order], first)
    return [
        Tile(np.concatenate([members[row] for row in rows]), Extent.around([low[rows], high[rows]]))
        for rows in _gathered(low, high, pixel[order[first]], largest, overlap)
    ]


def _gathered(
    low: NDArray[np.float64],
    high: NDArray[np.float64],
    pixel: NDArray[np.float64],
    largest: float,
    overlap: float,
) -> list[NDArray[np.int_]]:
    """Which boxes share a window of up to `largest` pixels, of which `overlap` are margin.

    The arrays are (n, 2) in CRS units.
    """

    def size(rows: NDArray[np.int_]) -> NDArray[np.float64]:
        return (high[rows].max(axis=0) - low[rows].min(axis=0)) / pixel[rows[0]]

    def split(rows: NDArray[np.int_]) -> list[NDArray[np.int_]]:
        whole = size(rows)
        centres = (low[rows] + high[rows])[:, whole.argmax()]
        # Cut between whole windows, so that they come out as large as they may be.
        windows = max(math.ceil((whole.max() - overlap) / max(largest - overlap, 1)), 2)
        before = centres < centres.min() + np.ptp(centres) * (windows // 2) / windows
        if not before.any() or whole.max() < _SMALL_TILE_PIXELS:
            return [rows]
        parts = split(rows[before]) + split(rows[~before]) if worth_trying(rows, whole) else [rows]
        if whole.max() > largest:
            return parts
        cost = sum(size(part).prod() + _SMALL_TILE_PIXELS**2 for part in parts)
        return parts if cost < whole.prod() else [rows]

    def worth_trying(rows: NDArray[np.int_], whole: NDArray[np.float64]) -> bool:
        covered = ((high[rows] - low[rows]) / pixel[rows]).prod(axis=1).sum()
        return bool(whole.max() > largest or covered < 3 * whole.prod())

    return split(np.arange(len(low)))


def work_through(
    tiles: list[Tile],
    imagery: Imagery,
    resolution: float,
    request_for: Callable[[Tile, Patch], Request[Answer]],
    work: Work,
) -> Iterator[tuple[Tile, Answer]]:
    """Read the next tiles while the engine works on the last."""
    requests = (
        (tile, request_for(tile, imagery.read(tile.window, resolution, work))) for tile in tiles
    )
    return work.call_each(requests, _IN_FLIGHT)
