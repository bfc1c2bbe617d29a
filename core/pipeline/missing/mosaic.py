"""The roof map of a whole search, put together from its tiles."""

from __future__ import annotations

import math

import numpy as np

from ...api.missing import CELL_PIXELS, NO_CHANCE, TileRoofs
from .grid import SearchGrid

_MOST_CELLS = 50_000_000  # about 70 square kilometres; a larger area gets larger cells


class RoofMosaic:
    """`chance` is (rows, columns) percent, or NO_CHANCE; `origin` and `step` place it."""

    def __init__(self, grid: SearchGrid) -> None:
        cells = grid.size // CELL_PIXELS
        self._every = math.ceil(math.sqrt(cells.prod() / _MOST_CELLS))
        across, down = (grid.step * CELL_PIXELS * self._every).tolist()
        self.origin, self.step = (grid.area.west, grid.area.north), (across, down)
        self.chance = np.full(-(-cells[::-1] // self._every), NO_CHANCE, np.uint8)

    def add(self, tile: TileRoofs) -> None:
        west, _, _, north = tile.core
        first = np.round(np.subtract((west, north), self.origin) / self.step * self._every).astype(
            int
        )
        (left, top), (x, y) = -(-first // self._every), -first % self._every
        kept = tile.chance[y :: self._every, x :: self._every]
        self.chance[top : top + kept.shape[0], left : left + kept.shape[1]] = kept
