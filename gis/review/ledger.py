"""A result layer's review state as arrays, so that no key press has to search the layer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from qgis.core import NULL, QgsFeature, QgsFeatureRequest, QgsFeedback, QgsFields, QgsRectangle

from ...core.api.align import DECIDED, REASONS, STATUSES, Rows, Status
from ..align import fields
from ..align.footprints import NO_STATUS
from ..engine import check_cancelled
from ..ground import Ground

OPEN = (Status.REVIEW, Status.ALIGNED, Status.UNCHANGED)  # judged by Align, but not by a person
PLACED = (Status.ACCEPTED, Status.MANUAL)
_FIELDS = (fields.DX, fields.DY, fields.CONFIDENCE, fields.STATUS, fields.REASON)
_STATUS_CODES = {status.value: code for code, status in enumerate(STATUSES)}
_REASON_CODES = {reason.value: code for code, reason in enumerate(REASONS)}


@dataclass(frozen=True)
class States(Rows):
    """What the `rp_` fields hold; `status` and `reason` are indices into STATUSES and REASONS."""

    offsets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    reason: np.ndarray

    def has(self, *statuses: Status) -> np.ndarray:
        wanted = np.zeros(NO_STATUS + 1, bool)
        wanted[[STATUSES.index(status) for status in statuses]] = True
        return wanted[self.status]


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

    def twins(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Those of `among` in exactly the state of one of `rows`, as joined buildings are."""
        states = self.states
        keys = [
            states.offsets[some] @ [1, 1j]
            + 1e3 * states.confidence[some]
            + 1e4j * states.status[some]
            for some in (among, rows)
        ]
        return among[np.isin(*keys)]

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
                _STATUS_CODES.get(str(values[status_at]), NO_STATUS),
                _REASON_CODES.get(str(values[reason_at]), 0),
                centre.x(),
                centre.y(),
            ]
        )
    columns = np.nan_to_num(np.array(table, float).reshape(-1, 7))
    codes = columns[:, 3:5].astype(np.uint8)
    states = States(columns[:, :2], columns[:, 2], codes[:, 0], codes[:, 1])
    return np.array(ids, np.int64), states, columns[:, 5:]
