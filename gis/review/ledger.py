"""A result layer's review state as arrays, so that no key press has to search the layer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeature, QgsFeatureRequest, QgsFields, QgsRectangle

from ...core.api import fields
from ...core.api.bounds import middles_of
from ...core.api.rows import Rows
from ...core.api.statuses import (
    DECIDED,
    NO_STATUS,
    OPEN,
    REMOVED,
    SURE,
    Reason,
    Status,
    WithStatus,
    reason_code,
)
from ...core.pipeline.align.originals import Findings
from ...core.pipeline.align.signatures import BOUNDS
from ...core.pipeline.ground import Ground
from ..align.originals import NEEDED, Originals


@dataclass(frozen=True)
class States(Rows, WithStatus):
    """What the `rp_` fields hold; `status` and `reason` are indices into STATUSES and REASONS.

    `fit` is NaN where Align has not judged the outline as it lies.
    """

    offsets: NDArray[np.float64]
    confidence: NDArray[np.float64]
    fit: NDArray[np.float64]
    status: NDArray[np.uint8]
    reason: NDArray[np.uint8]

    @property
    def on_control(self) -> NDArray[np.bool_]:
        """Align is certain only of what it has put on one of the run's controls."""
        return self.has(*SURE) & (self.confidence == 1)

    @property
    def marked_wrong(self) -> NDArray[np.bool_]:
        return self.has(Status.REVIEW) & (self.reason == Reason.MARKED_WRONG.code)

    @property
    def is_aligns(self) -> NDArray[np.bool_]:
        """Those on which no person has had a say, so that Align may change its mind."""
        return ~(self.has(*DECIDED) | self.on_control | self.marked_wrong)


@dataclass(frozen=True)
class Lines(Rows):
    """Features as the ledger takes them in.

    Attributes:
        bounds: (n, 4) in the layer's CRS.
        reshaped: (n,), true where the outline is no mere translation of the original.
        unrecorded: (n,), true where the state tells of an edit that the fields do not.
    """

    ids: NDArray[np.int64]
    offsets: NDArray[np.float64]
    confidence: NDArray[np.float64]
    fit: NDArray[np.float64]
    status: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    bounds: NDArray[np.float64]
    reshaped: NDArray[np.bool_]
    unrecorded: NDArray[np.bool_]

    @classmethod
    def read(cls, batches: Iterable[list[QgsFeature]], originals: Originals) -> Lines:
        """Of the features that have a polygon."""

        def lines(batch: list[QgsFeature], found: Findings) -> Lines:
            reasons, to_review = np.zeros(len(batch), np.uint8), found.has(Status.REVIEW)
            texts = originals.column(list(compress(batch, to_review)), fields.REASON)
            reasons[to_review] = list(map(reason_code, texts))  # the others' NULLs are slow to read
            return cls(
                np.array([feature.id() for feature in batch], np.int64),
                found.offsets,
                np.nan_to_num(np.array(originals.column(batch, fields.CONFIDENCE), float)),
                np.array(originals.column(batch, fields.FIT), float),
                found.status,
                reasons,
                found.signatures[:, BOUNDS],
                found.reshaped,
                found.edited,
            )

        noticed = originals.noticing(chain([[]], batches))
        every = cls.concatenate([lines(one.features, one.found) for one in noticed])
        return every[np.isfinite(every.bounds[:, 0])]

    @property
    def states(self) -> States:
        return States(self.offsets, self.confidence, self.fit, self.status, self.reason)


class Ledger:
    """A row for each feature that has a polygon. Rows are added, but never taken out or moved.

    Attributes:
        to_ground: (n, 2, 2), from the layer's CRS to metres.
        positions: (n, 3) Earth-centred metres, as they were when each row was added.
    """

    def __init__(self, lines: Lines, ground: Ground) -> None:
        self._ground = ground
        self.lines = lines[np.argsort(lines.ids)]
        self.to_ground, self.positions = ground.survey(self.centres)
        self._by_id = np.arange(len(lines))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def ids(self) -> NDArray[np.int64]:
        return self.lines.ids

    @property
    def states(self) -> States:
        return self.lines.states

    @property
    def centres(self) -> NDArray[np.float64]:
        """(n, 2) in the layer's CRS."""
        return middles_of(self.lines.bounds)

    def update(self, ids: set[int], lines: Lines) -> None:
        """Take in edits. Those of `ids` that are not among `lines` have been deleted."""
        self.lines.status[self.rows_of(list(ids))] = NO_STATUS
        known = np.isin(lines.ids, self.ids)
        self.lines[self.rows_of(lines.ids)] = lines[known]
        if not known.all():
            to_ground, positions = self._ground.survey(middles_of(lines.bounds[~known]))
            self.to_ground = np.concatenate([self.to_ground, to_ground])
            self.positions = np.concatenate([self.positions, positions])
            self.lines = Lines.concatenate([self.lines, lines[~known]])
            self._by_id = np.argsort(self.ids)

    def rows_of(self, ids: NDArray[np.int64] | list[int]) -> NDArray[np.int_]:
        """In the same order, without the ids that have no row."""
        by_id = self._by_id  # which another thread may replace, together with longer arrays
        if not len(by_id):
            return by_id
        known = self.ids[: len(by_id)]
        rows = by_id[np.searchsorted(known, ids, sorter=by_id).clip(max=len(by_id) - 1)]
        return rows[known[rows] == ids]

    def rows_within(self, area: QgsRectangle) -> NDArray[np.int_]:
        """Those whose bounds reach into an area."""
        west, south, east, north = self.lines.bounds.T
        rows = np.flatnonzero((east >= area.xMinimum()) & (west <= area.xMaximum()))
        inside = (north[rows] >= area.yMinimum()) & (south[rows] <= area.yMaximum())
        return rows[inside & (self.lines.status[rows] != NO_STATUS)]

    def standing_within(self, area: QgsRectangle) -> NDArray[np.int_]:
        rows = self.rows_within(area)
        return rows[~self.states[rows].has(*REMOVED)]

    def distances(self, row: int) -> NDArray[np.float64]:
        """Metres from one building to every building."""
        away = self.positions - self.positions[row]
        return np.sqrt(np.einsum("ij,ij->i", away, away))

    def in_same_state(self, rows: NDArray[np.int_], among: NDArray[np.int_]) -> NDArray[np.int_]:
        """Those of `among` in exactly the state of one of `rows`, as joined buildings are."""
        states = self.states
        # Quickly narrowed by one number first, since `among` may be a whole city.
        among = among[np.isin(states.offsets[among, 0], states.offsets[rows, 0])]
        if not len(among):
            return among
        both = states[np.concatenate([rows, among])]
        status = np.where(both.has(Status.ADDED), Status.MANUAL.code, both.status)  # split parts
        keys = np.column_stack([both.offsets, both.confidence, status])
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return among[np.isin(kinds[len(rows) :], kinds[: len(rows)])]

    def to_units(self, rows: NDArray[np.int_], metres: NDArray[np.float64]) -> NDArray[np.floating]:
        return np.linalg.solve(self.to_ground[rows], metres[..., None])[..., 0]

    def open_rows(self, among: NDArray[np.int_] | None = None) -> NDArray[np.int_]:
        """The buildings that nobody has decided."""
        is_open = self.states.has(*OPEN)
        return np.flatnonzero(is_open) if among is None else among[is_open[among]]

    def progress(self) -> tuple[int, int]:
        """How many buildings are left to review, and how many a person has decided."""
        return int(self.states.has(Status.REVIEW).sum()), int(self.states.has(*DECIDED).sum())


def state_request(layer_fields: QgsFields) -> QgsFeatureRequest:
    names = [*NEEDED, fields.CONFIDENCE, fields.FIT, fields.REASON]
    return QgsFeatureRequest().setSubsetOfAttributes(names, layer_fields)
