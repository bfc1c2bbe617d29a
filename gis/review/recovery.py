"""From a layer's features to the entries of its journal, and back."""

from __future__ import annotations

import functools
import zlib
from dataclasses import dataclass, field
from typing import Any

from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsVariantUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime

from ...core.api import fields
from ...core.api.statuses import Status
from ...core.pipeline.work import Work
from ..align.originals import from_wkb
from .edits import Change, features_by_id, paced
from .journal import Entry, Step

_DATES = (QDate, QTime, QDateTime)
_IN_JSON = (bool, int, float, str, list, dict)


@dataclass
class Touches:
    """What has been edited since the last look, by feature id."""

    values: dict[int, dict[int, object]] = field(default_factory=dict)  # by the index of the field
    shapes: set[int] = field(default_factory=set)
    whole: set[int] = field(default_factory=set)  # added or deleted

    @property
    def ids(self) -> set[int]:
        return {*self.values, *self.shapes, *self.whole}


def fingerprint(feature: QgsFeature, whole: bool = True) -> str:
    """Finds a saved feature again and, if `whole`, tells whether somebody has changed it since."""
    name = f"{feature[fields.SOURCE_ID] or 0}|"
    if not whole:
        return name
    state = f"{feature[fields.STATUS]} {feature[fields.WHEN] or ''}".encode()
    return f"{name}{zlib.crc32(feature.geometry().asWkb().data() + state):08x}"


def entries_of(
    layer: QgsVectorLayer, touches: Touches, new: set[int], work: Work
) -> dict[str, Entry]:
    """`new` holds the ids of the features that have never been saved."""
    provider, names = layer.dataProvider(), layer.fields().names()
    shows_unsaved = provider.transaction() is not None
    redrawn, entries = touches.shapes | touches.whole, {}
    ids = touches.ids
    saved = features_by_id(provider, ids - new, work.part(0, 1 / 3))
    features = features_by_id(layer, redrawn)
    for fid in paced(ids, len(ids), work.part(1 / 3, 1)):
        entry: Entry = {"new": True} if fid in new else {}
        if fid in saved:
            entry["saved"] = fingerprint(saved[fid], not shows_unsaved)
        values = touches.values.get(fid, {})
        if fid in features:
            entry["shape"] = features[fid].geometry().asWkb().data().hex()
            if fid in touches.whole:
                values = dict(enumerate(features[fid].attributes()))
        if fid in features or fid not in redrawn:
            entry["values"] = _storable({names[at]: value for at, value in values.items()})
        else:
            entry["deleted"] = True
        entries[str(fid)] = entry
    return entries


def _storable(values: dict[str, Any]) -> dict[str, object]:
    """Without binary values, and those that the layer has yet to generate."""
    stored: dict[str, object] = {}
    for name, value in values.items():
        if isinstance(value, _IN_JSON):
            stored[name] = value
        elif QgsVariantUtils.isNull(value):
            stored[name] = None
        elif isinstance(value, _DATES):
            stored[name] = value.toString(Qt.DateFormat.ISODate)
    return stored


class Recovery:
    """Turns the steps of one journal into changes to a layer as it is saved now.

    Attributes:
        missed: the ids, as in the journal, of features that have since been changed or deleted.
    """

    def __init__(self, layer: QgsVectorLayer) -> None:
        self._layer = layer
        self._ids: dict[str, int | None] = {}
        self.missed: set[str] = set()

    def changes(self, step: Step) -> dict[str, Change]:
        """Tell `wrote` the outcome before asking for the next step."""
        self._find({key: entry for key, entry in step.entries.items() if key not in self._ids})
        changes = {}
        for key, entry in step.entries.items():
            fid, deletes = self._ids[key], entry.get("deleted", False)
            if key not in self.missed and not (fid is None and deletes):
                changes[key] = Change(fid, self._values(entry), _shape(entry), deletes)
        return changes

    def wrote(self, changes: dict[str, Change], ids: list[int]) -> None:
        for (key, change), fid in zip(changes.items(), ids):
            self._ids[key] = None if change.deletes else fid

    def _find(self, entries: dict[str, Entry]) -> None:
        saved = features_by_id(self._layer.dataProvider(), map(int, entries))
        for key, entry in entries.items():
            self._ids[key], wanted = None, entry.get("saved", "")
            feature = saved.get(int(key))
            if entry.get("new"):
                if self._is_saved(_shape(entry)):  # the crash came just after saving
                    self.missed.add(key)
            elif feature and fingerprint(feature, not wanted.endswith("|")) == wanted:
                self._ids[key] = feature.id()
            elif wanted in self._by_fingerprint:  # ids do not last in every kind of layer
                self._ids[key] = self._by_fingerprint[wanted]
            else:
                self.missed.add(key)

    @functools.cached_property
    def _by_fingerprint(self) -> dict[str, int]:
        return {
            fingerprint(feature, whole): feature.id()
            for feature in self._layer.dataProvider().getFeatures()
            for whole in (True, False)
        }

    def _is_saved(self, shape: QgsGeometry | None) -> bool:
        if shape is None:
            return False
        near = self._layer.dataProvider().getFeatures(QgsFeatureRequest(shape.boundingBox()))
        return any(
            feature[fields.STATUS] == Status.ADDED and feature.geometry().isGeosEqual(shape)
            for feature in near
        )

    def _values(self, entry: Entry) -> dict[str, object]:
        """A new feature gets its key from the layer, as it would have."""
        layer_fields, keys = self._layer.fields(), self._layer.primaryKeyAttributes()
        values = {}
        for name, value in entry.get("values", {}).items():
            index = layer_fields.lookupField(name)
            if index >= 0 and index not in keys:
                is_date = layer_fields.at(index).isDateOrTime() and value is not None
                values[name] = layer_fields.at(index).convertCompatible(value) if is_date else value
        return values


def _shape(entry: Entry) -> QgsGeometry | None:
    return from_wkb(bytes.fromhex(entry["shape"])) if "shape" in entry else None
