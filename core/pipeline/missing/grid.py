"""The area to search, cut into tiles on one grid of pixels."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...api.missing import PIXEL_METRES, STEP_PIXELS
from ..extent import Extent
from ..imagery import Imagery

_CORE_PIXELS = 1696  # the most to a side
_MARGIN_PIXELS = 64


@dataclass(frozen=True)
class SearchTile:
    core: Extent
    window: Extent


@dataclass(frozen=True)
class SearchGrid:
    """`step` is the (2,) CRS units per column and per row, and `size` the (2,) count of those."""

    area: Extent
    step: NDArray[np.float64]
    size: NDArray[np.int_]
    limits: NDArray[np.int_]  # (2, 2): the first and last column and row that have imagery

    @classmethod
    def over(cls, area: Extent, imagery: Imagery) -> SearchGrid:
        step = PIXEL_METRES / imagery.ground.metres_per_unit(*area.centre) * [1, -1]
        origin = np.array([area.west, area.north])

        def steps_to(x: float, y: float) -> NDArray[np.float64]:
            return np.round(([x, y] - origin) / step) / STEP_PIXELS

        west, south, east, north = imagery.extent
        size = np.maximum(np.ceil(steps_to(area.east, area.south)), 1)
        limits = [np.floor(steps_to(west, north)), np.maximum(np.ceil(steps_to(east, south)), size)]
        return cls(area, step, STEP_PIXELS * size.astype(int), STEP_PIXELS * np.array(limits, int))

    @property
    def origin(self) -> NDArray[np.float64]:
        return np.array([self.area.west, self.area.north])

    @property
    def square_kilometres(self) -> float:
        return float(abs(self.area.size / self.step).prod() * (PIXEL_METRES / 1000) ** 2)

    def extent_of(self, first: ArrayLike, last: ArrayLike) -> Extent:
        """Between two corners of pixels, each a column and a row."""
        return Extent.around(self.origin + np.array([first, last]) * self.step)

    def size_of(self, window: Extent) -> tuple[int, int]:
        columns, rows = np.round(abs(window.size / self.step)).astype(int).tolist()
        return columns, rows

    def tiles(self) -> list[SearchTile]:
        """Row by row from the north-west, and about equal in size."""
        columns, rows = (_spans(side) for side in self.size.tolist())
        tiles = []
        for down, across in itertools.product(rows, columns):
            first, last = np.transpose([across, down])
            window = np.clip([first - _MARGIN_PIXELS, last + _MARGIN_PIXELS], *self.limits)
            tiles.append(SearchTile(self.extent_of(first, last), self.extent_of(*window)))
        return tiles


def _spans(pixels: int) -> list[tuple[int, int]]:
    cuts = np.linspace(0, pixels // STEP_PIXELS, math.ceil(pixels / _CORE_PIXELS) + 1)
    edges = (STEP_PIXELS * cuts.round().astype(int)).tolist()
    return list(zip(edges, edges[1:]))
