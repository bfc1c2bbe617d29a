"""Cutting the work into windows of imagery, and keeping the engine fed with them."""

from __future__ import annotations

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
_SMALL_TILE_PIXELS = 300  # below this side, a window's overhead outweighs its pixels
_LARGEST_GROUP_PIXELS = 2400  # a larger group is judged by this much of it
_IN_FLIGHT = min(os.cpu_count() or 1, 8) + 2


@dataclass(frozen=True)
class Tile:
    groups: NDArray[np.int_]
    window: Extent


def cut(groups: Groups, resolution: float, margin: float) -> list[Tile]:
    """Windows that hold every group with `margin` metres around it, and little empty ground."""
    if not len(groups):
        return []
    pixel = resolution / np.linalg.norm(groups.to_ground, axis=1)  # in CRS units
    reach, padding = _LARGEST_GROUP_PIXELS * pixel, margin / resolution * pixel
    huge = groups.bounds[:, 2:] - groups.bounds[:, :2] > reach
    low = np.where(huge, groups.vertex - reach / 2, groups.bounds[:, :2]) - padding
    high = np.where(huge, groups.vertex + reach / 2, groups.bounds[:, 2:]) + padding
    largest = max(TILE_PIXELS, 4 * margin / resolution)

    def size(rows: NDArray[np.int_]) -> NDArray[np.float64]:
        return (high[rows].max(axis=0) - low[rows].min(axis=0)) / pixel[rows[0]]

    def split(rows: NDArray[np.int_]) -> list[NDArray[np.int_]]:
        whole = size(rows)
        centres = (low[rows] + high[rows])[:, whole.argmax()]
        before = centres < (centres.min() + centres.max()) / 2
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

    return [
        Tile(rows, Extent.around([low[rows], high[rows]])) for rows in split(np.arange(len(groups)))
    ]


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
