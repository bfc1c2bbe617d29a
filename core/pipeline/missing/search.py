"""One search for the roofs that a layer lacks, from sources to proposals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

import numpy as np
from numpy.typing import NDArray

from ...api.align import Shapes
from ...api.engine import Describe
from ...api.errors import CancelledError, InputError
from ...api.locate import Models
from ...api.missing import (
    LEARNING,
    NO_SHAPES,
    PIXEL_METRES,
    ProposedRoofs,
    TileRoofs,
)
from ..align.run import no_overlap
from ..extent import Extent
from ..imagery import Imagery
from ..reading import Reading
from ..work import Work
from .grid import SearchGrid
from .known import KnownShapes
from .mosaic import RoofMosaic
from .training_windows import FEWEST_EXAMPLES, training_windows
from .windows import CORES, WindowReader

MOST_SQUARE_KILOMETRES = 10_000
COARSEST_METRES = 1.5  # to a pixel
_START_SECONDS, _CORE_SECONDS_PER_WINDOW, _CORE_SECONDS_PER_KM2 = 10.0, 0.5, 42.0
_GPU_CORES = 16  # that a GPU is taken to be worth


class RoofSearch:
    """Making one is quick, and refuses what cannot work before the long part.

    Args:
        footprints: the whole layer, in the imagery's CRS. It may be empty.
        name: the layer's, for messages; empty if there is no layer.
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
        self._known = known = KnownShapes.of(footprints, dismissed, imagery, work)
        self.grid = grid = search_grid(imagery, extent, known.footprint_bounds, name)
        self._windows = WindowReader(grid, imagery, models)
        self._training = training_windows(known.examples, grid)
        self.notice = "" if self._training else nothing_to_learn_from(name)

        device = work.wait(description).device
        area, cores = grid.square_kilometres, CORES if device == "CPU" else _GPU_CORES
        self._learning_seconds = (
            _START_SECONDS + _CORE_SECONDS_PER_WINDOW * len(self._training) / cores
        )
        self.seconds = self._learning_seconds + _CORE_SECONDS_PER_KM2 * area / cores
        work.reporter.inform(f"Searching {area:,.2f} km² on the {device}.")
        if len(dismissed):
            work.reporter.inform(dismissed_text(len(dismissed)))
        if self.notice:
            work.reporter.warn(self.notice)
        if download := imagery.download([grid.area, *self._training], PIXEL_METRES):
            work.reporter.inform(download.notice(imagery.name))
            if download.is_large and not may_download(download.notice(imagery.name)):
                raise CancelledError("Cancelled.")

    def tiles(self, work: Work) -> Iterator[TileRoofs]:
        """Learn from the footprints, and then give each tile's proposals as they are found."""
        share, windows = self._learning_seconds / self.seconds, self._windows
        learning = work.stage(LEARNING, 0, share)
        learnt = windows.learn(self._training, self._known.within, learning)
        finding, is_blank = work.stage("Finding roofs", share, 1), True
        for found in windows.search(self.grid.tiles(), self._known.within, learnt, finding):
            is_blank = False
            yield found
        if is_blank:
            raise blank_area(windows.imagery.name)

    def run(self, work: Work, mosaic: RoofMosaic | None = None) -> ProposedRoofs:
        """All proposals, likeliest first. A `mosaic` of `grid` is filled in on the way."""
        parts = []
        for tile in self.tiles(work):
            parts.append(tile.roofs)
            if mosaic:
                mosaic.add(tile)
        return ProposedRoofs.concatenate(parts).likeliest_first()


def search_grid(
    imagery: Imagery, extent: Extent | None, footprints: NDArray[np.float64], name: str
) -> SearchGrid:
    """`footprints` are the (n, 4) bounds of those of the layer `name`."""
    mapped = Extent.around(footprints) if len(footprints) else None
    if mapped and not mapped.intersection(imagery.extent):
        raise no_overlap(name, imagery.name)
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


def found_text(count: int) -> str:
    return f"Proposed {count:,} roof{'s' * (count != 1)}."


def dismissed_text(count: int) -> str:
    return f"Leaving out what was dismissed in Review: {count:,} proposal{'s' * (count != 1)}."


def nothing_to_learn_from(footprints: str) -> str:
    cause = (
        f"{footprints} has fewer than {FEWEST_EXAMPLES} footprints that surely sit on roofs here"
        if footprints
        else "There are no footprints to learn from"
    )
    return f"{cause}, so the search uses only RoofPin's shipped weights, and will err more often."


def blank_area(imagery: str) -> InputError:
    return InputError(f"{imagery} is blank in the area to search; choose imagery that covers it.")
