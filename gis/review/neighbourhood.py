"""The buildings around one building, measured against the imagery and ready to be solved."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.api.align import Guide, Solution
from ...core.api.review import FitGuide
from ...core.api.statuses import NO_STATUS, OPEN, PLACED, Status
from ...core.pipeline.align.guidance import model_guide
from ...core.pipeline.align.layout import Layout, lay_out
from ...core.pipeline.align.options import Options
from ...core.pipeline.align.result import stored_confidence, stored_fit
from ...core.pipeline.align.scene import Scene
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.reading import Reading
from ...core.pipeline.work import Work
from .ledger import Ledger, States

_INFORMING_BUILDINGS = 160  # the nearest, which inform the solution
_CHANGEABLE_GROUPS = 32  # the nearest, which a decision may change; the rest lack their neighbours
_LONGEST_TERRACE = 1000.0  # metres
_NOTICEABLE_METRES, _NOTICEABLE_CONFIDENCE = 0.15, 0.02
_DISTINCT_METRES = 1.0
_BEST_PEAKS = 3


def rows_around(ledger: Ledger, row: int) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """The nearest rows, and those with the others that may be joined to them by walls."""
    distances = ledger.distances(row)
    distances[ledger.states.status == NO_STATUS] = np.inf
    distances[row] = -1
    near = np.argpartition(distances, min(_INFORMING_BUILDINGS, len(distances)) - 1)[
        :_INFORMING_BUILDINGS
    ]
    near = near[np.isfinite(distances[near])]
    within = np.flatnonzero(distances <= distances[near].max() + _LONGEST_TERRACE)
    return near, ledger.in_same_state(near, within)


def whole_groups(
    reading: Reading,
    wanted: NDArray[np.int64],
    imagery: Imagery,
    keep_walls: bool,
    work: Work,
) -> Reading:
    """The footprints with the `wanted` ids, and all that are joined to them."""
    # Align leaves out what was rejected or is gone, but here the analyst may think again.
    reading = replace(reading, status=np.full(len(reading.ids), NO_STATUS, np.uint8))
    kept = np.isin(reading.ids, wanted)
    if not kept.all():
        group_of = lay_out(reading, imagery, keep_walls, work).group_of
        kept |= np.isin(group_of, group_of[kept]) & (group_of >= 0)
    return reading[np.flatnonzero(kept)]


class Neighbourhood:
    """It holds only what no decision changes: where footprints first stood, and the evidence."""

    def __init__(
        self,
        ledger: Ledger,
        reading: Reading,
        imagery: Imagery,
        options: Options,
        controls: NDArray[np.float64],
        work: Work,
    ) -> None:
        """`controls` are the (n, 2) offsets of all the buildings that the run's controls placed."""
        self._ledger, self._work = ledger, work
        # Only this method knows of other likely positions, and only buildings that move singly
        # can be corrected.
        options = replace(options, method="auto", move="each")
        self._scene = Scene(reading, imagery, options, work)
        if options.model and self._scene.tiles:
            self._scene.guide = model_guide(self._scene, work)
        elif len(controls):
            mean, spread = work.call(FitGuide(controls))
            self._scene.guide = Guide.everywhere(mean, spread, len(self._scene.guide))
        self._scene.measure(work)
        self.layout: Layout = self._scene.layout
        self.rows = ledger.rows_of(reading.ids)
        self.resolution: float = self._scene.search.resolution

    def group_of(self, row: int) -> int:
        """-1 for a building off the imagery."""
        return int(self.layout.group_of[self.rows == row].max(initial=-1))

    def joined_to(self, row: int) -> NDArray[np.int_]:
        """The rows that move with this one, and itself."""
        group = self.group_of(row)
        if group < 0:
            return np.array([row])
        return self._ledger.in_same_state(np.array([row]), self.rows[self.layout.group_of == group])

    def alternatives(self, row: int) -> NDArray[np.float64]:
        """(n, 2) other likely offsets of a building, the likeliest first."""
        group, states = self.group_of(row), self._ledger.states
        if group < 0 or not self._scene.evidence.seen[group]:
            return np.zeros((0, 2))
        # The neighbours may mislead, so what the imagery alone suggests is offered too.
        evidence = self._scene.evidence
        best = np.argsort(-evidence.scores[group])[:_BEST_PEAKS]
        peaks = evidence.offsets[group, best[np.isfinite(evidence.scores[group, best])]]
        offsets = [states.offsets[row]]
        for offset in (*self._solve(states[self.rows], group).alternatives[group], *peaks):
            if (np.hypot(*(offsets - offset).T) > _DISTINCT_METRES).all():
                offsets.append(offset.astype(float))
        return np.reshape(offsets[1:], (-1, 2))

    def estimate(self, row: int) -> States | None:
        """Align's answer for one building, whatever was decided about it; None without imagery."""
        group = self.group_of(row)
        if group < 0 or not self._scene.evidence.seen[group]:
            return None
        return _states(self._solve(self._ledger.states[self.rows], group)[np.array([group])])

    def consequences(
        self, rows: NDArray[np.int_], decided: States
    ) -> tuple[NDArray[np.int_], States]:
        """The unreviewed rows that change once `rows` are `decided`, and their new states.

        The run saw more than this neighbourhood, so its answers stand wherever the decision makes
        no difference.
        """
        before, group_of = self._ledger.states[self.rows], self.layout.group_of
        states, own = before[np.arange(len(before))], np.flatnonzero(np.isin(self.rows, rows))
        states[own] = decided[np.zeros(len(own), int)]
        group = self.group_of(rows[0])
        if group < 0:
            return rows[:0], states[:0]
        positions = self.layout.groups.positions
        nearest = np.argsort(np.linalg.norm(positions - positions[group], axis=1))[
            : _CHANGEABLE_GROUPS + 1
        ]
        open_groups = np.setdiff1d(nearest, group_of[~states.is_aligns])
        without, solved = (_states(self._solve(one)[group_of]) for one in (before, states))
        changed = np.isin(group_of, open_groups) & solved.has(*OPEN)
        changed &= np.isin(group_of, group_of[_news(states, solved) & _news(without, solved)])
        return self.rows[changed], solved[changed]

    def _solve(self, states: States, freed: int = -1) -> Solution:
        """A row for each group, given a state for each of `rows`. `freed` counts as undecided."""
        group_of, count = self.layout.group_of, len(self.layout.groups)
        fixed, standing = np.full((count, 2), np.nan), np.zeros(count, bool)
        placed = (states.has(*PLACED) | states.on_control) & (group_of >= 0) & (group_of != freed)
        fixed[group_of[placed]] = states.offsets[placed]
        counted = states.has(*OPEN, *PLACED, Status.NO_IMAGERY) | (group_of == freed)
        standing[group_of[counted & (group_of >= 0)]] = True
        return self._scene.solve(fixed, self._work, standing)


def differ(old: States, new: States) -> NDArray[np.bool_]:
    """Whether each building would be seen to move, or is judged otherwise."""
    moved = np.hypot(*(new.offsets - old.offsets).T) > _NOTICEABLE_METRES
    return moved | (new.status != old.status) | (new.reason != old.reason)


def _news(old: States, new: States) -> NDArray[np.bool_]:
    return differ(old, new) | (abs(new.confidence - old.confidence) > _NOTICEABLE_CONFIDENCE)


def _states(solution: Solution) -> States:
    confidence, fit = stored_confidence(solution.confidence), stored_fit(solution.fit)
    return States(solution.offsets, confidence, fit, solution.status, solution.reason)
