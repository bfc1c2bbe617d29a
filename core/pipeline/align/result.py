"""What a run found, as each front end writes it: a shift for the geometry, and the fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...api import fields
from ...api.align import Solution
from ...api.rows import Rows
from ...api.statuses import OPEN, REASONS, STATUSES, Reason, Status
from ..ground import Ground
from ..reading import Reading

_STATUS_TEXTS = np.array([status.value for status in STATUSES], object)
_REASON_TEXTS = np.array([reason.value or None for reason in REASONS], object)
_CONFIDENCE_DECIMALS, _FIT_DECIMALS = 4, 2


def stored_confidence(confidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rounded, but never up to 1, which marks what a person or a control has placed."""
    short_of_certain = np.minimum(confidence, 1 - 10.0**-_CONFIDENCE_DECIMALS)
    return np.where(confidence < 1, short_of_certain, 1).round(_CONFIDENCE_DECIMALS)


def stored_fit(fit: NDArray[np.floating]) -> NDArray[np.float64]:
    return fit.astype(float).round(_FIT_DECIMALS)


@dataclass(frozen=True)
class Result(Rows):
    """A row for each footprint.

    Attributes:
        ids: (n,) feature ids.
        moves: (n, 2) metres from where it stands, which an earlier run may have changed.
        group: (n,) the same for footprints that move as one; -1 for those that were not measured.
    """

    ids: NDArray[np.int64]
    solution: Solution
    moves: NDArray[np.float64]
    group: NDArray[np.int_]

    @classmethod
    def of(cls, reading: Reading, solution: Solution, group: NDArray[np.int_]) -> Result:
        return cls(reading.ids, solution, solution.offsets - reading.offsets, group)

    def heed_doubts(self, earlier_reasons: Sequence[object]) -> None:
        """What a person marked as wrong stays in review, however sure this run is."""
        marked = np.array([reason == Reason.MARKED_WRONG for reason in earlier_reasons], bool)
        marked &= self.solution.has(*OPEN)
        self.solution.status[marked] = Status.REVIEW.code
        self.solution.reason[marked] = Reason.MARKED_WRONG.code

    def field_values(self) -> dict[str, NDArray[np.float64] | NDArray[np.object_]]:
        """An (n,) array for each of `fields.TYPES`, in that order. NaN stands for NULL."""
        solution = self.solution
        return {
            fields.DX: solution.offsets[:, 0],
            fields.DY: solution.offsets[:, 1],
            fields.CONFIDENCE: stored_confidence(solution.confidence),
            fields.STATUS: _STATUS_TEXTS[solution.status],
            fields.REASON: _REASON_TEXTS[solution.reason],
            fields.FIT: stored_fit(solution.fit),
        }


class Shifter:
    """Turns a result's moves into the units of the layer's own CRS, which `ground` describes.

    A whole group gets the shift of its first member, so that shared vertices stay identical.
    """

    def __init__(self, result: Result, ground: Ground) -> None:
        self._ground = ground
        self._by_group = np.full((result.group.max(initial=-1) + 1, 2), np.nan)

    def shifts(self, moved: Result, corners: NDArray[np.float64]) -> NDArray[np.float64]:
        """(n, 2) for some rows of the result that move, given an (n, 2) vertex of each."""
        groups, first = np.unique(moved.group, return_index=True)
        new = np.isnan(self._by_group[groups, 0])
        groups, first = groups[new], first[new]
        to_ground, _ = self._ground.survey(corners[first])
        self._by_group[groups] = np.linalg.solve(to_ground, moved.moves[first, :, None])[..., 0]
        return self._by_group[moved.group]
