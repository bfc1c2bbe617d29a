"""Footprints measured against imagery, ready to be solved again as decisions come in."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...api.align import Evidence, Guide, Measure, Search, Solution, Solve, Unite
from ...api.errors import InputError
from ...api.imagery import Patch
from ...api.statuses import DECIDED, Status
from ..imagery import Imagery
from ..reading import Reading
from ..work import Work
from .layout import lay_out
from .options import Options
from .tiles import Tile, cut, work_through

_FEWEST_PIXELS_ACROSS = 3
_SERVICE_RESOLUTION = 0.25  # metres
_LEAST_REACH = 15.0  # metres
_REGION_GROUPS = 20_000  # solved at once, which bounds the engine's memory
NEIGHBOURHOOD_METRES = 300.0  # within which buildings inform each other


class Scene:
    """Construct it, `measure` once, then `solve` as often as needed."""

    def __init__(self, reading: Reading, imagery: Imagery, options: Options, work: Work) -> None:
        self.reading, self.imagery, self.options = reading, imagery, options
        self.layout = lay_out(reading, imagery, options.keep_walls, work)
        groups = self.layout.groups
        middle = groups.vertex[len(groups) // 2] if len(groups) else imagery.extent.centre
        # Looking past a small limit shows when a roof lies beyond it.
        reach = max(options.max_shift, _LEAST_REACH if options.method == "auto" else 0)
        resolution = imagery.native_resolution(*middle)
        if imagery.is_service:  # its deepest zoom levels are mostly enlargements
            resolution = max(resolution, _SERVICE_RESOLUTION)
        self.search = Search(options.method, reach, resolution)
        usual = min(self.search.looseness / 2, options.max_shift / 4)
        self.min_shift = usual if options.min_shift is None else options.min_shift
        self.guide = Guide.absent(len(groups))
        self.tiles = cut(groups, self.search.fine, self.search.margin)
        self.evidence: Evidence

    def refuse_coarse_imagery(self) -> None:
        width, pixel = np.median(self.layout.groups.width), self.search.resolution
        if width < _FEWEST_PIXELS_ACROSS * pixel:
            raise InputError(
                f"{self.imagery.name} is too coarse ({pixel:.3g} m a pixel) for buildings about "
                f"{width:.0f} m wide; use imagery of {width / 10:.1g} m a pixel or finer."
            )

    def measure(self, work: Work) -> None:
        def request(tile: Tile, patch: Patch) -> Measure:
            shapes, groups = self.layout.select(tile.groups)
            return Measure(patch, shapes, groups, self.search, self.guide[tile.groups])

        done, total = 0, len(self.layout.groups)
        for tile, found in work_through(self.tiles, self.imagery, self.search.fine, request, work):
            if not done:
                self.evidence = found[np.zeros(total, int)]
            self.evidence[tile.groups] = found
            done += len(tile.groups)
            work.advance(done / total)

    def forget_evidence(self) -> None:
        """It takes a third of a gigabyte for a million buildings."""
        if self.tiles:
            del self.evidence

    def decisions(self) -> np.ndarray:
        """(groups, 2) offsets that a person fixed before this scene was read; NaN for the rest."""
        fixed = np.full((len(self.layout.groups), 2), np.nan)
        rows = self.reading.has(*DECIDED) & (self.layout.group_of >= 0)
        fixed[self.layout.group_of[rows]] = self.reading.offsets[rows]
        return fixed

    def solve(self, fixed: np.ndarray, work: Work, among: np.ndarray | None = None) -> Solution:
        """A row for each group. `fixed` is as `decisions` gives; `among` masks those to use."""
        groups = self.layout.groups
        solution = Solution.unmoved(len(groups), Status.NO_IMAGERY)
        if not len(groups):
            return solution
        seen = np.flatnonzero(self.evidence.seen if among is None else self.evidence.seen & among)

        def requests() -> Iterator[tuple[tuple[np.ndarray, np.ndarray], Solve]]:
            for rows, own in _regions(groups.positions, seen, np.ones(len(seen), bool)):
                yield (
                    (rows, own),
                    Solve(
                        *self.layout.select(rows),
                        groups.to_ground[rows],
                        groups.positions[rows],
                        self.evidence[rows],
                        fixed[rows],
                        self.guide[rows],
                        self.search,
                        self.min_shift,
                        self.options.max_shift,
                    ),
                )

        for (rows, own), solved in work.call_each(requests(), 2):
            solution[rows[own]] = solved[own]
        if self.options.move == "together" and len(seen):
            solution[seen] = work.call(Unite(solution[seen], self.min_shift))
        return solution


def _regions(
    positions: np.ndarray, rows: np.ndarray, own: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of rows, each with a mask of those that it decides; the others are their neighbours."""
    if own.sum() > _REGION_GROUPS:
        along = positions[rows, np.ptp(positions[rows[own]], axis=0).argmax()]
        middle = np.median(along[own])
        before = along < middle
        if (own & before).any():
            for side, near in (
                (before, along < middle + NEIGHBOURHOOD_METRES),
                (~before, along > middle - NEIGHBOURHOOD_METRES),
            ):
                yield from _regions(positions, rows[near], (own & side)[near])
            return
    if own.any():
        yield rows, own
