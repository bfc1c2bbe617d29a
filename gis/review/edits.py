"""Changing a layer through its edit buffer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from qgis.core import (
    NULL,
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsVectorDataProvider,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

from ...core.api.errors import InputError, RoofPinError
from ...core.pipeline.work import Work
from .readers import close_readers

Item = TypeVar("Item")
_READING_SHARE = 0.25  # of the time that writing takes
_PACE = 1000  # features between two looks at Cancel
_FEW_IDS, _SCAN_GAIN = 1000, 4  # reading a whole layer is that many times as fast, a feature


@dataclass
class Change:
    """What becomes of one feature, or without an `id`, a new one. `values` go by field name.

    If the feature's outline is no longer what it `was`, the change is refused.
    """

    id: int | None
    values: dict[str, object] = field(default_factory=dict)
    shape: QgsGeometry | None = None
    deletes: bool = False
    was: QgsGeometry | None = None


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
    close_readers(layer)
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


def paced(items: Iterable[Item], count: int, work: Work | None) -> Iterator[Item]:
    """The same `count` items, with progress on the way, and an end if the work is cancelled."""
    for done, item in enumerate(items):
        if work is not None and not done % _PACE:
            work.advance(min(done / count, 1))
        yield item


def features_by_id(
    source: QgsVectorLayer | QgsVectorDataProvider, ids: Iterable[int], work: Work | None = None
) -> dict[int, QgsFeature]:
    """Those that exist. Ask once for many: each request copies the layer's unsaved edits."""
    wanted, request = set(ids), QgsFeatureRequest()
    if not wanted:
        return {}
    count = source.featureCount() if len(wanted) >= _FEW_IDS else -1
    if not 0 < count <= len(wanted) * _SCAN_GAIN:
        request.setFilterFids(list(wanted))
        count = len(wanted)
    with contextlib.closing(source.getFeatures(request)) as features:
        return {fid: one for one in paced(features, count, work) if (fid := one.id()) in wanted}


def write_changes(layer: QgsVectorLayer, changes: Sequence[Change], work: Work) -> list[int]:
    """Write what differs, within an undo step. Gives the id of each change's feature.

    Fields whose default applies on update are not touched, nor are names that the layer lacks.
    """
    known = (one.id for one in changes if one.id is not None)
    features = features_by_id(layer, known, work.part(0, _READING_SHARE))
    names = {name for one in changes for name in one.values}
    index_of = {name: layer.fields().lookupField(name) for name in names}
    ids = []
    for change in paced(changes, len(changes), work.part(_READING_SHARE, 1)):
        values = {index_of[name]: value for name, value in change.values.items()}
        values.pop(-1, None)
        if change.id is None:
            ids.append(_add(layer, change.shape, values))
            continue
        feature = features.get(change.id)
        if feature is None or not _still_has(feature, change.was):
            raise InputError(f"{layer.name()} was changed in the meantime; do that again.")
        if change.deletes:
            ensure(layer.deleteFeature(change.id), layer)
        else:
            _update(layer, feature, change.shape, values)
        ids.append(change.id)
    return ids


def _still_has(feature: QgsFeature, shape: QgsGeometry | None) -> bool:
    return shape is None or shape.asWkb() == feature.geometry().asWkb()


def _add(layer: QgsVectorLayer, shape: QgsGeometry | None, values: dict[int, object]) -> int:
    """Fields without a value get their defaults, and the key is left to the layer."""
    feature = QgsVectorLayerUtils.createFeature(
        layer, shape or QgsGeometry(), values, layer.createExpressionContext()
    )
    ensure(layer.addFeature(feature), layer)
    return feature.id()


def _update(
    layer: QgsVectorLayer, feature: QgsFeature, shape: QgsGeometry | None, values: dict[int, object]
) -> None:
    fid = feature.id()
    if not _still_has(feature, shape):
        ensure(layer.changeGeometry(fid, shape, True), layer)
    for index, value in values.items():
        if (old := feature[index]) != value:
            new, old = NULL if value is None else value, NULL if old is None else old
            ensure(layer.changeAttributeValue(fid, index, new, old, True), layer)


def as_type(kind: Qgis.WkbType, shape: QgsGeometry, height: float = 0) -> QgsGeometry:
    """Single or multiple, and with Z and M, as a layer has them, unless that cuts it up."""
    parts = shape.coerceToType(kind, height)
    return parts[0] if len(parts) == 1 else shape


def covers_most_of(shape: QgsGeometry, other: QgsGeometry) -> bool:
    return shape.intersection(other).area() > other.area() / 2
