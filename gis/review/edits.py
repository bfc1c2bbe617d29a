"""Changing a layer through its edit buffer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from qgis.core import (
    NULL,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsVectorDataProvider,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

from ...core.api.errors import InputError, RoofPinError

_FEW_IDS, _SCAN_GAIN = 1000, 4  # reading a whole layer is that many times as fast, a feature


@dataclass
class Change:
    """What becomes of one feature, or without an `id`, a new one. `values` go by field name."""

    id: int | None
    values: dict[str, object] = field(default_factory=dict)
    shape: QgsGeometry | None = None
    deletes: bool = False


def refuse_read_only(layer: QgsVectorLayer) -> None:
    movable = (
        layer.dataProvider().capabilities() & QgsVectorDataProvider.Capability.ChangeGeometries
    )
    if layer.readOnly() or not movable:
        raise InputError(f"{layer.name()} is read-only; get the right to change it, or use a copy.")


def close_idle_readers(layer: QgsVectorLayer) -> None:
    """Before a GeoPackage is first written. That puts it into WAL mode, in which the lock-free
    readers that QGIS keeps can no longer read it: each would log an SQLite error as it closes."""
    in_use = layer.isEditable() or layer.dataProvider().transaction() is not None
    if layer.storageType() == "GPKG" and not in_use:
        layer.dataProvider().reloadData()


@contextlib.contextmanager
def undo_step(layer: QgsVectorLayer, title: str) -> Iterator[None]:
    """The edits in the block are one step on the undo stack, or none if it fails."""
    refuse_read_only(layer)
    close_idle_readers(layer)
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


def features_by_id(
    source: QgsVectorLayer | QgsVectorDataProvider, ids: Iterable[int]
) -> dict[int, QgsFeature]:
    """Those that exist."""
    wanted, request = set(ids), QgsFeatureRequest()
    if len(wanted) < _FEW_IDS or len(wanted) * _SCAN_GAIN < source.featureCount():
        request.setFilterFids(list(wanted))
    return {one.id(): one for one in source.getFeatures(request) if one.id() in wanted}


def write_changes(layer: QgsVectorLayer, changes: Sequence[Change]) -> list[int]:
    """Write what differs, within an undo step. Gives the id of each change's feature.

    Fields whose default applies on update are not touched, nor are names that the layer lacks.
    """
    features = features_by_id(layer, (one.id for one in changes if one.id is not None))
    names = {name for one in changes for name in one.values}
    index_of = {name: layer.fields().lookupField(name) for name in names}
    ids = []
    for change in changes:
        values = {index_of[name]: value for name, value in change.values.items()}
        values.pop(-1, None)
        if change.id is None:
            ids.append(_add(layer, change.shape, values))
            continue
        ensure(change.id in features, layer)
        if change.deletes:
            ensure(layer.deleteFeature(change.id), layer)
        else:
            _update(layer, features[change.id], change.shape, values)
        ids.append(change.id)
    return ids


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
    if shape is not None and shape.asWkb() != feature.geometry().asWkb():
        ensure(layer.changeGeometry(feature.id(), shape, True), layer)
    for index, value in values.items():
        if (old := feature.attribute(index)) != value:
            new, old = (NULL if one is None else one for one in (value, old))
            ensure(layer.changeAttributeValue(feature.id(), index, new, old, True), layer)


def as_type_of(layer: QgsVectorLayer, shape: QgsGeometry, height: float = 0) -> QgsGeometry:
    """Single or multiple, and with Z and M, as the layer has them, unless that cuts it up."""
    parts = shape.coerceToType(layer.wkbType(), height)
    return parts[0] if len(parts) == 1 else shape


def covers_most_of(shape: QgsGeometry, other: QgsGeometry) -> bool:
    return shape.intersection(other).area() > other.area() / 2
