"""One search for the roofs that a layer lacks, from sources to proposals."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Callable

import numpy as np

from ...api.align import Shapes
from ...api.engine import Describe
from ...api.errors import CancelledError, InputError
from ...api.imagery import Patch
from ...api.locate import Models
from ...api.missing import (
    NO_SHAPES,
    PIXEL_METRES,
    FindRoofs,
    LearnRoofs,
    LearntRoofs,
    MappedWindow,
    ProposedRoofs,
    Role,
    TileRoofs,
)
from ..align.run import no_overlap
from ..extent import Extent
from ..imagery import Imagery
from ..reading import Reading
from ..work import Work
from .grid import SearchGrid, SearchTile
from .known import KnownShapes
from .lessons import FEWEST_EXAMPLES, lesson_windows
from .mosaic import RoofMosaic

MOST_SQUARE_KILOMETRES = 10_000
COARSEST_METRES = 1.5  # to a pixel
SURROUNDINGS_METRES = 60.0  # read beyond a tile's window, for a large roof that runs out of it
_CORES = min(os.cpu_count() or 1, 8)
_LEARNING_SECONDS, _CORE_SECONDS_PER_KM2 = 15.0, 45.0
_GPU_CORES = 16  # that a GPU is taken to be worth


class RoofSearch:
    """Making one is quick, and refuses what cannot work before the long part.

    Args:
        footprints: the whole layer, in the imagery's CRS. It may be empty.
        name: the layer's, for messages.
        extent: where to search, in that CRS. By default that is all of the imagery, or for a
            service, the extent of the footprints.
        dismissed: proposals that a person refused, in that CRS. They are not made again.
        may_download: is asked, with a notice, before a large read from a tile service.

    Attributes:
        seconds: roughly how long the search will take.
        notice: a warning if too few footprints can be learnt from; else empty.
    """

    def __init__(
        self,
        footprints: Reading,
        name: str,
        imagery: Imagery,
        work: Work,
        extent: Extent | None = None,
        dismissed: Shapes = NO_SHAPES,
        models: Models = Models(),  # noqa: B008 - frozen
        may_download: Callable[[str], bool] = lambda notice: True,
    ) -> None:
        description = work.runner.submit(Describe())
        self._imagery, self._models = imagery, models
        self._known = known = KnownShapes.of(footprints, dismissed, imagery, work)
        mapped = known.bounds[known.roles != Role.DISMISSED]
        if len(mapped) and not Extent.around(mapped).intersection(imagery.extent):
            raise no_overlap(name, imagery.name)
        self.grid = search_grid(imagery, extent, Extent.around(mapped) if len(mapped) else None)
        self._lessons = lesson_windows(known.examples, self.grid)
        self.notice = "" if self._lessons else nothing_to_learn_from(name)

        device = work.wait(description).device
        area, cores = self.grid.square_kilometres, _CORES if device == "CPU" else _GPU_CORES
        self.seconds = _LEARNING_SECONDS + _CORE_SECONDS_PER_KM2 * area / cores
        work.reporter.inform(f"Searching {area:,.2f} km² on the {device}.")
        if self.notice:
            work.reporter.warn(self.notice)
        if download := imagery.download([self.grid.area, *self._lessons], PIXEL_METRES):
            work.reporter.inform(download.notice(imagery.name))
            if download.is_large and not may_download(download.notice(imagery.name)):
                raise CancelledError("Cancelled.")

    def tiles(self, work: Work) -> Iterator[TileRoofs]:
        """Learn from the footprints, and then give each tile's proposals as they are found."""
        share = _LEARNING_SECONDS / self.seconds
        learning = work.stage("Learning from the footprints", 0, share)
        windows = [
            mapped_window(window, 0, self.grid, self._known, self._imagery, learning)
            for window in self._lessons
        ]
        learnt = learning.call(LearnRoofs(tuple(windows), self._models))
        del windows
        tiles, is_blank = self.grid.tiles(), True
        finding = work.stage("Finding roofs", share, 1)
        for found in search_tiles(
            tiles, self.grid, self._known, self._imagery, learnt, self._models, finding
        ):
            is_blank = False
            yield found
        if is_blank:
            raise blank_area(self._imagery.name)

    def run(self, work: Work, mosaic: RoofMosaic | None = None) -> ProposedRoofs:
        """All proposals, likeliest first. A `mosaic` of `grid` is filled in on the way."""
        parts = []
        for tile in self.tiles(work):
            parts.append(tile.roofs)
            if mosaic:
                mosaic.add(tile)
        return ProposedRoofs.concatenate(parts).likeliest_first()


def search_grid(imagery: Imagery, extent: Extent | None, mapped: Extent | None) -> SearchGrid:
    """`mapped` is the extent of the footprints, if there are any."""
    if extent is None and imagery.is_service:
        if mapped is None:
            raise InputError(f"{imagery.name} is a service, so give the extent to search.")
        extent = mapped
    if extent is not None:
        turn = float(imagery.turns_to(np.array(extent.centre[:1]))[0])
        extent = extent._replace(west=extent.west + turn, east=extent.east + turn)
    area = imagery.extent if extent is None else extent.intersection(imagery.extent)
    if area is None:
        raise InputError(f"The extent lies off {imagery.name}; choose one that it covers.")
    if (pixel := imagery.native_resolution(*area.centre)) > COARSEST_METRES:
        raise InputError(
            f"{imagery.name} is too coarse ({pixel:.3g} m a pixel) to show single roofs; "
            f"use imagery of {COARSEST_METRES:g} m a pixel or finer."
        )
    grid = SearchGrid.over(area, imagery)
    if grid.square_kilometres > MOST_SQUARE_KILOMETRES:
        raise InputError(
            f"The area is {grid.square_kilometres:,.0f} km², and one search takes at most "
            f"{MOST_SQUARE_KILOMETRES:,}; give a smaller extent."
        )
    return grid


def mapped_window(
    window: Extent,
    beyond: float,
    grid: SearchGrid,
    known: KnownShapes,
    imagery: Imagery,
    work: Work,
) -> MappedWindow:
    """With imagery and shapes for `beyond` metres around it."""
    shown = window.buffered(beyond / PIXEL_METRES * abs(grid.step))
    patch, near = imagery.read(shown, PIXEL_METRES, work), known.within(shown)
    return MappedWindow(window, grid.size_of(window), patch, near.shapes, near.roles)


def search_tiles(
    tiles: Sequence[SearchTile],
    grid: SearchGrid,
    known: KnownShapes,
    imagery: Imagery,
    learnt: LearntRoofs,
    models: Models,
    work: Work,
) -> Iterator[TileRoofs]:
    """The next tiles are read while the engine works on the last. Blank ones are left out."""

    def requests() -> Iterator[tuple[int, FindRoofs]]:
        for number, tile in enumerate(tiles, 1):
            window = mapped_window(tile.window, SURROUNDINGS_METRES, grid, known, imagery, work)
            core = tile.core.intersection(grid.area)
            if core and not _is_blank(window.patch):
                yield number, FindRoofs(window, core, learnt, models)

    for number, found in work.call_each(requests(), _CORES):
        work.advance(number / len(tiles))
        yield found


def _is_blank(patch: Patch) -> bool:
    return not patch.pixels[..., 3].any()


def nothing_to_learn_from(footprints: str) -> str:
    return (
        f"{footprints} has fewer than {FEWEST_EXAMPLES} footprints that surely sit on roofs in "
        "this imagery, so the search uses only RoofPin's shipped weights, and will miss more."
    )


def blank_area(imagery: str) -> InputError:
    return InputError(f"{imagery} is blank in the area to search; choose imagery that covers it.")
