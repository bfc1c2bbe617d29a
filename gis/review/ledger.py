"""A result layer's review state as arrays, so that no key press has to search the layer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from qgis.core import NULL, QgsFeature, QgsFeatureRequest, QgsFeedback, QgsFields, QgsRectangle

from ...core.api import fields
from ...core.api.rows import Rows
from ...core.api.statuses import (
    DECIDED,
    NO_STATUS,
    Status,
    WithStatus,
    reason_code,
    status_code,
)
from ...core.pipeline.ground import Ground
from ..engine import check_cancelled

_FIELDS = (fields.DX, fields.DY, fields.CONFIDENCE, fields.STATUS, fields.REASON)


@dataclass(frozen=True)
class States(Rows, WithStatus):
    """What the `rp_` fields hold; `status` and `reason` are indices into STATUSES and REASONS."""

    offsets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    reason: np.ndarray


@dataclass(frozen=True)
class Ledger:
    """A row for each feature that has a geometry, by ascending id.

    Attributes:
        centres: (n, 2) in the layer's CRS.
        to_ground: (n, 2, 2), from that CRS to metres.
        positions: (n, 3) Earth-centred metres, as they were when the layer was read.
    """

    ids: np.ndarray
    states: States
    centres: np.ndarray
    to_ground: np.ndarray
    positions: np.ndarray

    @classmethod
    def read(
        cls,
        features: Iterable[QgsFeature],
        layer_fields: QgsFields,
        ground: Ground,
        feedback: QgsFeedback | None,
    ) -> Ledger:
        ids, states, centres = _tabulate(features, layer_fields, feedback)
        order = np.argsort(ids)
        return cls(ids[order], states[order], centres[order], *ground.survey(centres[order]))

    def reread(
        self, ids: set[int], features: Iterable[QgsFeature], layer_fields: QgsFields
    ) -> None:
        """Take in edits. Those of `ids` that are not among `features` have been deleted."""
        self.states.status[self.rows_of(list(ids))] = NO_STATUS
        found, states, centres = _tabulate(features, layer_fields, None)
        known, rows = np.isin(found, self.ids), self.rows_of(found)
        self.states[rows], self.centres[rows] = states[known], centres[known]

    def rows_of(self, ids: np.ndarray | list[int]) -> np.ndarray:
        """In the same order, without the ids that have no row."""
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return rows[self.ids[rows] == ids]

    def rows_within(self, area: QgsRectangle) -> np.ndarray:
        low, high = (area.xMinimum(), area.yMinimum()), (area.xMaximum(), area.yMaximum())
        inside = ((self.centres >= low) & (self.centres <= high)).all(axis=1)
        return np.flatnonzero(inside & (self.states.status != NO_STATUS))

    def distances(self, row: int) -> np.ndarray:
        """Metres from one building to every building."""
        away = self.positions - self.positions[row]
        return np.sqrt(np.einsum("ij,ij->i", away, away))

    def in_same_state(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Those of `among` in exactly the state of one of `rows`, as joined buildings are."""
        states = self.states
        # Quickly narrowed by one number first, since `among` may be a whole city.
        among = among[np.isin(states.offsets[among, 0], states.offsets[rows, 0])]
        both = states[np.concatenate([rows, among])]
        keys = np.column_stack([both.offsets, both.confidence, both.status])
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return among[np.isin(kinds[len(rows) :], kinds[: len(rows)])]

    def to_units(self, rows: np.ndarray, metres: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.to_ground[rows], metres[..., None])[..., 0]

    def progress(self) -> tuple[int, int]:
        """How many buildings are left to review, and how many a person has decided."""
        return int(self.states.has(Status.REVIEW).sum()), int(self.states.has(*DECIDED).sum())


def state_request(layer_fields: QgsFields) -> QgsFeatureRequest:
    return QgsFeatureRequest().setSubsetOfAttributes(list(_FIELDS), layer_fields)


def _tabulate(
    features: Iterable[QgsFeature], layer_fields: QgsFields, feedback: QgsFeedback | None
) -> tuple[np.ndarray, States, np.ndarray]:
    *number_at, status_at, reason_at = map(layer_fields.lookupField, _FIELDS)
    ids, table = [], []
    for feature in features:
        check_cancelled(feedback)
        geometry = feature.geometry()
        if geometry.isEmpty():
            continue
        centre, values = geometry.boundingBox().center(), feature.attributes()
        ids.append(feature.id())
        table.append(
            [
                *(0 if values[at] in (None, NULL) else values[at] for at in number_at),
                status_code(values[status_at]),
                reason_code(values[reason_at]),
                centre.x(),
                centre.y(),
            ]
        )
    columns = np.nan_to_num(np.array(table, float).reshape(-1, 7))
    codes = columns[:, 3:5].astype(np.uint8)
    states = States(columns[:, :2], columns[:, 2], codes[:, 0], codes[:, 1])
    return np.array(ids, np.int64), states, columns[:, 5:]
