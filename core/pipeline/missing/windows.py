"""Reading windows of imagery and footprints, and keeping the engine fed with them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Callable

from ...api.locate import Models
from ...api.missing import PIXEL_METRES, FindRoofs, LearnRoofs, LearntRoofs, MappedWindow, TileRoofs
from ..extent import Extent
from ..imagery import Imagery
from ..work import Work
from .grid import SearchGrid, SearchTile
from .known import KnownShapes

CORES = min(os.cpu_count() or 1, 8)
_SURROUNDINGS_METRES = 100.0  # read beyond a tile's window, for a large roof that runs out of it
ShapesWithin = Callable[[Extent], KnownShapes]


@dataclass(frozen=True)
class WindowReader:
    grid: SearchGrid
    imagery: Imagery
    models: Models

    def learn(self, training: Sequence[Extent], known: ShapesWithin, work: Work) -> LearntRoofs:
        windows = tuple(self._read(window, 0, known, work) for window in training)
        return work.call(LearnRoofs(windows, self.models))

    def search(
        self, tiles: Sequence[SearchTile], known: ShapesWithin, learnt: LearntRoofs, work: Work
    ) -> Iterator[TileRoofs]:
        """The next tiles are read while the engine works on the last. Blank ones are left out."""

        def requests() -> Iterator[tuple[int, FindRoofs]]:
            for number, tile in enumerate(tiles, 1):
                window = self._read(tile.window, _SURROUNDINGS_METRES, known, work)
                core = tile.core.intersection(self.grid.area)
                if core and window.patch.pixels[..., 3].any():
                    yield number, FindRoofs(window, core, learnt, self.models)

        for number, found in work.call_each(requests(), CORES):
            work.advance(number / len(tiles))
            yield found

    def _read(self, window: Extent, beyond: float, known: ShapesWithin, work: Work) -> MappedWindow:
        """With imagery and shapes for `beyond` metres around it."""
        shown = window.buffered(beyond / PIXEL_METRES * abs(self.grid.step))
        patch, near = self.imagery.read(shown, PIXEL_METRES, work), known(shown)
        return MappedWindow(window, self.grid.size_of(window), patch, near.shapes, near.roles)
