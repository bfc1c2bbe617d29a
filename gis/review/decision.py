"""What a person says about a building, and the edit that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Callable

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeature, QgsGeometry

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.statuses import DECIDED, OPEN, PLACED, REASONS, STATUSES, How, Status
from ...core.pipeline.ground import Ground
from ...core.pipeline.work import Work
from ..ground import corner_of
from .edits import Change, paced
from .ledger import States
from .stamps import NO_STAMP, stamp

TITLES = {
    Status.ACCEPTED: "Accept building",
    Status.MANUAL: "Correct building",
    Status.REJECTED: "Reject the shift",
    Status.GONE: "Mark building as gone",
    Status.CANT_TELL: "Can't tell",
}
_TAKEN_BACK = (Status.REJECTED, Status.GONE)  # these return to the original outline
# By code, what the fields hold.
_STATUS_VALUES = np.array([status.value for status in STATUSES], object)
_REASON_VALUES = np.array([reason.value or None for reason in REASONS], object)

Columns = dict[str, list[object]]  # by the field's name


@dataclass(frozen=True)
class Decision:
    """
    Attributes:
        offset: for MANUAL, metres east and north of the original position.
        snap: that offset is rough, and the roof near it is meant.
        alone: it leaves the buildings that are joined to this one as they are.
    """

    row: int
    status: Status
    offset: NDArray[np.float64] | None = None
    snap: bool = False
    alone: bool = False
    note: str = ""


@dataclass(frozen=True)
class Edit:
    """New states for rows of the ledger as it was at `revision`. The first `own` were asked for.

    Attributes:
        regroups: afterwards, other buildings may be joined by walls.
        shapes: by row, outlines that do not follow from the offsets.
        values: by row, further fields.
    """

    title: str
    rows: NDArray[np.int_]
    states: States
    own: int
    revision: int
    regroups: bool = False
    how: How = How.SINGLE
    shapes: dict[int, QgsGeometry] = field(default_factory=dict)
    values: dict[int, dict[str, object]] = field(default_factory=dict)


def decided(states: States, status: Status, offset: NDArray[np.float64] | None = None) -> States:
    """What `states` become. An added building stays added, wherever it is put."""
    offsets, confidence = states.offsets.copy(), states.confidence.copy()
    codes = np.full(len(states), status.code, np.uint8)
    if status is Status.MANUAL:
        offsets[:], confidence[:] = offsets if offset is None else offset, 1
    elif status in _TAKEN_BACK:
        offsets[:] = 0
    if status in PLACED:
        codes[states.has(Status.ADDED)] = Status.ADDED.code
    stays = status in (Status.ACCEPTED, Status.CANT_TELL)
    return States(
        offsets, confidence, np.where(stays, states.fit, np.nan), codes, np.zeros_like(codes)
    )


def is_mere_verdict(edit: Edit, old: States) -> bool:
    """Whether it leaves every building where and as Align has it, and only judges that."""
    stays = np.array_equal(edit.states.offsets, old.offsets) and not edit.shapes
    return stays and bool(old.has(*OPEN).all() and not edit.states.has(*_TAKEN_BACK).any())


def verdicts_for(edit: Edit, old: States, ids: list[int], work: Work) -> list[Change]:
    """For a mere verdict, which may be on a whole city: only the fields that differ."""
    before, columns = _columns(old), _columns(edit.states)
    columns = {name: column for name, column in columns.items() if column != before[name]}
    every = paced(zip(ids, _field_values(edit, columns)), len(ids), work)
    return [Change(fid, values) for fid, values in every]


def changes_for(
    edit: Edit,
    old: States,
    features: list[QgsFeature],
    originals_of: Callable[[list[QgsFeature]], list[QgsGeometry | None]],
    ground: Ground,
) -> list[Change]:
    """`old` and `features` go with the edit's rows."""
    new = edit.states
    shapes = _translated(features, new.offsets - old.offsets, new.offsets, ground)
    taken_back = new.has(*_TAKEN_BACK)
    deleted = taken_back & old.has(Status.ADDED)
    returning = np.flatnonzero(taken_back & ~deleted).tolist()
    for at, original in zip(returning, originals_of([features[at] for at in returning])):
        if original is None and new.has(Status.REJECTED)[at]:
            raise InputError(
                "This Shapefile had no room for the building's original outline; "
                "add the original layer to the project first."
            )
        shapes[at] = original or shapes[at]
    return [
        Change(features[at].id(), values, edit.shapes.get(row, shapes[at]), deleted[at])
        for at, (row, values) in enumerate(
            zip(edit.rows.tolist(), _field_values(edit, _columns(new)))
        )
    ]


def _translated(
    features: list[QgsFeature],
    moves: NDArray[np.float64],
    offsets: NDArray[np.float64],
    ground: Ground,
) -> list[QgsGeometry | None]:
    """None for those that stay."""
    shapes: list[QgsGeometry | None] = [None] * len(features)
    # One shift in the layer's units for a whole group keeps its shared vertices identical.
    shifts: dict[tuple[float, ...], tuple[float, float]] = {}
    for at in np.flatnonzero(moves.any(axis=1)).tolist():
        shape, group = features[at].geometry(), (*moves[at], *offsets[at])
        if group not in shifts:
            shifts[group] = ground.to_units(*corner_of(shape), *moves[at])
        shape.translate(*shifts[group])
        shapes[at] = shape
    return shapes


def _field_values(edit: Edit, columns: Columns) -> Iterator[dict[str, object]]:
    """For each of the edit's rows, its part of `columns` and the record of the decision."""
    by_a_person = (edit.states.has(*DECIDED) | edit.states.marked_wrong).tolist()
    record = stamp(edit.how)
    for at, row in enumerate(edit.rows.tolist()):
        values = {name: column[at] for name, column in columns.items()}
        if at < edit.own:
            values.update(record if by_a_person[at] else NO_STAMP)
        values.update(edit.values.get(row, {}))
        yield values


def _columns(states: States) -> Columns:
    return {
        fields.DX: states.offsets[:, 0].tolist(),
        fields.DY: states.offsets[:, 1].tolist(),
        fields.CONFIDENCE: states.confidence.tolist(),
        fields.FIT: np.where(np.isnan(states.fit), np.array(None), states.fit).tolist(),
        fields.STATUS: _STATUS_VALUES[states.status].tolist(),
        fields.REASON: _REASON_VALUES[states.reason].tolist(),
    }
