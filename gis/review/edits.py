"""Changing a layer through its edit buffer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
from qgis.core import NULL, QgsFeatureRequest, QgsVectorDataProvider, QgsVectorLayer

from ...core.api import fields
from ...core.api.errors import InputError, RoofPinError
from ...core.api.statuses import REASONS, STATUSES
from ...core.pipeline.ground import Ground
from .ledger import States


def refuse_read_only(layer: QgsVectorLayer) -> None:
    movable = (
        layer.dataProvider().capabilities() & QgsVectorDataProvider.Capability.ChangeGeometries
    )
    if layer.readOnly() or not movable:
        raise InputError(f"{layer.name()} is read-only; get the right to change it, or use a copy.")


@contextlib.contextmanager
def undo_step(layer: QgsVectorLayer, title: str) -> Iterator[None]:
    """The edits in the block are one step on the undo stack, or none if it fails."""
    refuse_read_only(layer)
    ensure(layer.isEditable() or layer.startEditing(), layer)
    layer.beginEditCommand(title)
    try:
        yield
    except BaseException:
        layer.destroyEditCommand()
        raise
    layer.endEditCommand()
    layer.triggerRepaint()


def ensure(done: bool, layer: QgsVectorLayer) -> None:
    if not done:
        raise RoofPinError(f"{layer.name()} refused the change; check that it can be edited.")


def save_edits(layer: QgsVectorLayer) -> None:
    if layer.isModified() and not layer.commitChanges(False):
        cause = layer.commitErrors()[-1].strip()
        raise RoofPinError(
            f"{layer.name()} could not be saved ({cause}); its edits are still open."
        )


def write_states(
    layer: QgsVectorLayer, ground: Ground, ids: np.ndarray, old: States, new: States
) -> None:
    """Move features to their new offsets, and set the fields that differ."""
    moves = np.hstack([new.offsets - old.offsets, new.offsets])
    moved = moves[:, :2].any(axis=1)
    move_of = dict(zip(ids[moved].tolist(), map(tuple, moves[moved].tolist())))
    # One shift in the layer's units for a whole group keeps its shared vertices identical.
    shifts: dict[tuple[float, ...], tuple[float, float]] = {}
    request = QgsFeatureRequest().setFilterFids(list(move_of)).setNoAttributes()
    for feature in list(layer.getFeatures(request)):
        geometry, move = feature.geometry(), move_of[feature.id()]
        if move not in shifts:
            corner = geometry.vertexAt(0)
            shifts[move] = ground.to_units(corner.x(), corner.y(), *move[:2])
        geometry.translate(*shifts[move])
        ensure(layer.changeGeometry(feature.id(), geometry), layer)

    after = _field_values(new)
    for name, before in _field_values(old).items():
        index = layer.fields().lookupField(name)
        for fid, was, value in zip(ids.tolist(), before, after[name]):
            if value != was:
                values = [NULL if one == "" else one for one in (value, was)]
                ensure(layer.changeAttributeValue(fid, index, *values), layer)


def _field_values(states: States) -> dict[str, list[float] | list[str]]:
    statuses = dict(enumerate(status.value for status in STATUSES))
    return {
        fields.DX: states.offsets[:, 0].tolist(),
        fields.DY: states.offsets[:, 1].tolist(),
        fields.CONFIDENCE: states.confidence.tolist(),
        fields.STATUS: [statuses.get(code, "") for code in states.status.tolist()],
        fields.REASON: [REASONS[code].value for code in states.reason.tolist()],
    }
