"""One pass over a result, which keeps only what the report shows."""

from __future__ import annotations

import collections
import heapq
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeature, QgsFeedback

from ...core.api import fields
from ...core.api.rows import Rows
from ...core.api.statuses import DECIDED, How, Status, WithStatus, status_code
from ...core.pipeline.align.signatures import CENTRE, differences
from ..align.originals import Originals
from ..footprints import Footprints

MOST_LISTED = 200
_LISTED = (Status.GONE, Status.ADDED, Status.CANT_TELL)
# How many of each are pictured.
_PICTURED = {
    Status.MANUAL: 6,
    Status.ADDED: 2,
    Status.GONE: 2,
    Status.ACCEPTED: 2,
    Status.ALIGNED: 4,
}


@dataclass(frozen=True)
class Outcomes(Rows, WithStatus):
    """A row for each feature. `centres` are in the layer's CRS, and NaN without a polygon."""

    status: NDArray[np.uint8]
    offsets: NDArray[np.float64]
    centres: NDArray[np.float64]
    reshaped: NDArray[np.bool_]
    in_bulk: NDArray[np.bool_]


@dataclass
class Effort:
    """One reviewer's decisions, counted by `rp_how`, and the days on which they were made."""

    counts: collections.Counter[str | None] = field(default_factory=collections.Counter)
    days: set[str] = field(default_factory=set)


class ResultSurvey:
    """
    Attributes:
        listed: the first features of some statuses.
        pictured: a few features of some statuses, drawn by lot, the same ones every time.
        sampled: how many have each value of `rp_sample`.
        efforts: by reviewer; None for those whose name was not recorded.
    """

    def __init__(self, result: Footprints, feedback: QgsFeedback) -> None:
        self.listed: dict[Status, list[QgsFeature]] = {status: [] for status in _LISTED}
        self.sampled: collections.Counter[str | None] = collections.Counter()
        self.efforts: dict[str | None, Effort] = collections.defaultdict(Effort)
        self._lots: dict[Status, list[tuple[float, int, QgsFeature]]] = {s: [] for s in _PICTURED}
        self._random = np.random.default_rng(0)
        parts, done = [self._take([], result.originals)], 0
        for batch in result.batches(feedback):
            parts.append(self._take(batch, result.originals))
            done += len(batch)
            feedback.setProgress(100 * done / result.count)
        self.outcomes = Outcomes.concatenate(parts)
        self.pictured = [feature for lots in self._lots.values() for *_, feature in lots]

    def _take(self, batch: list[QgsFeature], originals: Originals) -> Outcomes:
        names = (fields.STATUS, fields.BY, fields.WHEN, fields.HOW, fields.SAMPLE)
        statuses, by, when, how, sample = (originals.column(batch, name) for name in names)
        (now, then), offsets = originals.signatures(batch), originals.offsets(batch)
        outcomes = Outcomes(
            np.array(list(map(status_code, statuses)), np.uint8),
            offsets,
            now[:, CENTRE],
            differences(now, then, offsets, originals.ground)[1],
            np.array([value == How.BULK for value in how], bool),
        )
        self.sampled.update(sample)
        for row in np.flatnonzero(outcomes.has(*DECIDED)).tolist():
            effort = self.efforts[by[row] or None]
            effort.counts[how[row] or None] += 1
            effort.days.update([str(when[row]).partition("T")[0]] if when[row] else [])
        drawn, lots = np.isfinite(now[:, 0]), self._random.random(len(batch))
        for status, features in self.listed.items():
            rows = np.flatnonzero(outcomes.has(status) & drawn)[: MOST_LISTED - len(features)]
            features += [batch[row] for row in rows.tolist()]
        for status, count in _PICTURED.items():
            rows = np.flatnonzero(outcomes.has(status) & drawn)
            entries = ((lots[row], batch[row].id(), batch[row]) for row in rows.tolist())
            self._lots[status] = heapq.nsmallest(count, [*self._lots[status], *entries])
        return outcomes
