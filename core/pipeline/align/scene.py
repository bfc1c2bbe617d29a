"""Footprints measured against imagery, ready to be solved again as decisions come in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...api.align import (
    LARGEST_MAX_SHIFT,
    Evidence,
    Field,
    FitField,
    Guide,
    Impose,
    Measure,
    Place,
    Search,
    Solution,
    Solve,
    Survey,
    Unite,
)
from ...api.errors import InputError
from ...api.imagery import Patch
from ...api.statuses import DECIDED, Status
from ..imagery import Imagery
from ..reading import Reading
from ..work import Work
from .districts import districts_of, mean_by_district
from .layout import lay_out
from .options import Options
from .tiles import Tile, cut, work_through

NEIGHBOURHOOD_METRES = 400.0  # footprints further than this from a building hardly affect it
_FEWEST_PIXELS_ACROSS = 3
_SERVICE_RESOLUTION = 0.25  # metres
_OFF_CENTRE = 0.5  # of the window: where the field differs more from the survey, search again
_REGION_GROUPS = 14_000  # solved at once, which bounds the engine's memory
_REGION_HALO = 300.0  # metres of neighbours around a region
_Region = tuple[NDArray[np.int_], NDArray[np.bool_]]


class Scene:
    """Construct it, `measure` once, then `solve` as often as needed."""

    def __init__(self, reading: Reading, imagery: Imagery, options: Options, work: Work) -> None:
        self.reading, self.imagery, self.options = reading, imagery, options
        self.layout = lay_out(reading, imagery, options.keep_walls, work)
        groups = self.layout.groups
        middle = groups.vertex[len(groups) // 2] if len(groups) else imagery.extent.centre
        resolution = imagery.native_resolution(*middle)
        if imagery.is_service:  # its deepest zoom levels are mostly enlargements
            resolution = max(resolution, _SERVICE_RESOLUTION)
        # Whatever the limit, since only looking past it shows that the roofs lie beyond it.
        self.search = Search("auto", LARGEST_MAX_SHIFT, resolution)
        usual = min(self.search.looseness / 2, options.limit / 4)
        self.min_shift = usual if options.min_shift is None else options.min_shift
        self.guide = Guide.absent(len(groups))
        self.districts = districts_of(groups)
        self.tiles = cut(groups, self.search.pixel, self.search.margin, self.districts)
        self.evidence: Evidence
        self.field: Field  # a row for each district
        # The (groups, 2) offsets of another method than `auto`, which then only judges them.
        self.imposed: NDArray[np.float64] | None = None
        # The (2,) shift for moving together, where it was found on more of the layer than this.
        self.common_shift: NDArray[np.float64] | None = None

    def refuse_coarse_imagery(self) -> None:
        width, pixel = np.median(self.layout.groups.width), self.search.resolution
        if width < _FEWEST_PIXELS_ACROSS * pixel:
            raise InputError(
                f"{self.imagery.name} is too coarse ({pixel:.3g} m a pixel) for buildings about "
                f"{width:.0f} m wide; use imagery of {width / 10:.1g} m a pixel or finer."
            )

    def measure(self, work: Work) -> None:
        """Find the field of offsets, and each group's peaks around it."""
        if not self.tiles:
            return
        unknown = np.full((self.districts.max() + 1, 2), np.nan, np.float32)
        survey = self._search(self.tiles, unknown, work)
        decisions = self.decisions()
        hints = np.where(np.isnan(decisions), self.guide.mean, decisions)
        positions = mean_by_district(self.layout.groups.positions, self.districts)
        self.field = work.call(
            FitField(survey, positions, mean_by_district(hints, self.districts), self.options.limit)
        )
        overruled = np.hypot(*(self.field.offsets - survey.searched).T)
        again = np.flatnonzero((overruled > _OFF_CENTRE * self.search.window)[self.districts])
        if len(again):
            pixel, margin = self.search.pixel, self.search.margin
            tiles = cut(self.layout.groups[again], pixel, margin, self.districts[again])
            tiles = [Tile(again[tile.groups], tile.window) for tile in tiles]
            self._search(tiles, self.field.offsets, replace(work, start=work.end))

    def _search(self, tiles: list[Tile], expected: NDArray[np.float32], work: Work) -> Survey:
        """Fill in these tiles' evidence. The survey has a row for every district, as `expected`."""

        def request(tile: Tile, patch: Patch) -> Measure:
            own, districts = np.unique(self.districts[tile.groups], return_inverse=True)
            shapes, groups = self.layout.select(tile.groups)
            return Measure(patch, shapes, groups, districts, expected[own], self.search)

        done, total = 0, sum(len(tile.groups) for tile in tiles)
        for tile, found in work_through(tiles, self.imagery, self.search.pixel, request, work):
            if not done:
                survey = found.survey[np.zeros(len(expected), int)]
                if tiles is self.tiles:
                    self.evidence = found.evidence[np.zeros(total, int)]
            self.evidence[tile.groups] = found.evidence
            survey[np.unique(self.districts[tile.groups])] = found.survey
            done += len(tile.groups)
            work.advance(done / total)
        return survey

    def place(self, work: Work) -> NDArray[np.float64]:
        """The (groups, 2) offsets that the chosen method finds, if that is not `auto`."""
        search = Search(self.options.method, self.options.limit, self.search.resolution)

        def request(tile: Tile, patch: Patch) -> Place:
            return Place(patch, *self.layout.select(tile.groups), search, self.guide[tile.groups])

        offsets = np.zeros((len(self.layout.groups), 2))
        tiles = cut(self.layout.groups, search.pixel, search.margin)
        answers = work_through(tiles, self.imagery, search.pixel, request, work)
        for number, (tile, found) in enumerate(answers, 1):
            offsets[tile.groups] = found
            work.advance(number / len(tiles))
        return offsets

    def forget_evidence(self) -> None:
        """It takes 90 MB for a million buildings."""
        if self.tiles:
            del self.evidence

    def decisions(self) -> NDArray[np.float64]:
        """(groups, 2) offsets that a person fixed before this scene was read; NaN for the rest."""
        fixed = np.full((len(self.layout.groups), 2), np.nan)
        rows = self.reading.has(*DECIDED) & (self.layout.group_of >= 0)
        fixed[self.layout.group_of[rows]] = self.reading.offsets[rows]
        return fixed

    def solve(
        self, fixed: NDArray[np.float64], work: Work, among: NDArray[np.bool_] | None = None
    ) -> Solution:
        """A row for each group. `fixed` is as `decisions` gives; `among` masks those to use."""
        groups = self.layout.groups
        solution = Solution.unmoved(len(groups), Status.NO_IMAGERY)
        if not len(groups):
            return solution
        seen = np.flatnonzero(self.evidence.seen if among is None else self.evidence.seen & among)

        def requests() -> Iterator[tuple[_Region, Solve]]:
            for rows, own in _regions(groups.positions, seen, np.ones(len(seen), bool)):
                yield (
                    (rows, own),
                    Solve(
                        *self.layout.select(rows),
                        groups.to_ground[rows],
                        groups.positions[rows],
                        self.evidence[rows],
                        self.field[self.districts[rows]],
                        fixed[rows],
                        self.guide[rows],
                        self.search,
                        self.min_shift,
                        self.options.limit,
                    ),
                )

        for (rows, own), solved in work.call_each(requests(), 2):
            solution[rows[own]] = solved[own]
        if self.imposed is not None:
            rows = seen[np.isnan(fixed[seen, 0])]
            offsets, limits = self.imposed[rows], (self.min_shift, self.options.limit)
            solution[rows] = work.call(Impose(solution[rows], offsets, self.guide[rows], *limits))
        if self.options.move == "together" and len(seen):
            solution[seen] = work.call(Unite(solution[seen], self.min_shift, self.common_shift))
        return solution


def _regions(
    positions: NDArray[np.float64], rows: NDArray[np.int_], own: NDArray[np.bool_]
) -> Iterator[_Region]:
    """Sets of rows, each with a mask of those that it decides; the others are their neighbours."""
    if own.sum() > _REGION_GROUPS:
        along = positions[rows, np.ptp(positions[rows[own]], axis=0).argmax()]
        middle = np.median(along[own])
        before = along < middle
        if (own & before).any():
            for side, near in (
                (before, along < middle + _REGION_HALO),
                (~before, along > middle - _REGION_HALO),
            ):
                yield from _regions(positions, rows[near], (own & side)[near])
            return
    if own.any():
        yield rows, own
