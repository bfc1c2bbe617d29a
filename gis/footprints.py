"""Reading footprints, with what an earlier run and its review left on them."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeedback,
    QgsField,
    QgsGeometry,
    QgsRectangle,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)

from ..core.api import fields
from ..core.api.align import Shapes
from ..core.api.errors import InputError
from ..core.api.statuses import NO_STATUS, status_code
from ..core.pipeline.extent import Extent
from ..core.pipeline.reading import Reading
from ..core.pipeline.wkb import FACETED, Z, straightened
from ..core.pipeline.work import Work
from .align import schema
from .align.originals import NEEDED, Examined, Originals
from .engine import engine_work
from .vector_layers import Holding, checked_batches, refuse_without_polygons

_NUMBERS = (fields.DX, fields.DY, fields.CONFIDENCE)
_BATCH = 2000
_PLAIN_TYPES = (Qgis.WkbType.Polygon, Qgis.WkbType.MultiPolygon)


class Footprints:
    """A snapshot of a layer with its unsaved edits. Make it on the layer's thread."""

    def __init__(
        self,
        layer: QgsVectorLayer | None,
        context: QgsCoordinateTransformContext,
        chosen: Sequence[int] | None = None,
        id_field: str = "",
    ) -> None:
        """`chosen` holds the ids of the features to work on, if not all. `id_field` names the
        features in place of the layer's key."""
        if layer is None or not layer.isValid():
            raise InputError("The footprints cannot be opened; choose a polygon layer.")
        self.name: str = layer.name()
        refuse_without_polygons(layer)
        if not layer.crs().isValid():
            raise InputError(f"{self.name} has no CRS; set one in its layer properties.")
        self.crs, self.fields = layer.crs(), layer.fields()
        self._types_seen = {layer.wkbType()}
        self.context = context
        self.chosen = None if chosen is None else list(chosen)
        self.is_selection = chosen is not None
        self.count = max(layer.featureCount() if chosen is None else len(chosen), 1)
        self._holding = Holding(layer) if chosen is None else None
        self._source = QgsVectorLayerFeatureSource(layer)
        self._keys: list[int] = layer.primaryKeyAttributes()
        whole = (schema.INTEGER, schema.SHORT_INTEGER)
        whole_key = len(self._keys) == 1 and self.fields.at(self._keys[0]).type() in whole
        # Unsaved features may lack a key, or repeat one.
        unique = whole_key and layer.providerType() == "ogr" and not layer.isModified()
        self.key_field: str | None = self.fields.at(self._keys[0]).name() if unique else None
        if id_field and self.fields.lookupField(id_field) < 0:
            raise InputError(f"{self.name} has no field {id_field}; choose one of its fields.")
        if id_field or fields.is_result(self.fields.names()):
            self._keys = [self.fields.lookupField(id_field or fields.SOURCE_ID)]
            whole_key = self.fields.at(self._keys[0]).type() in whole
        self._id_field: QgsField | None = self.fields.at(self._keys[0]) if id_field else None
        self.whole_ids: bool = whole_key or not self._keys
        self.originals = Originals(self.fields, self.crs, context)

    @property
    def source_id_field(self) -> QgsField:
        """One that can hold what `source_id` gives."""
        if self._id_field is not None:
            return self._id_field
        return schema.new_field(fields.SOURCE_ID, int if self.whole_ids else str)

    @property
    def wkb_type(self) -> Qgis.WkbType:
        """One that holds every feature read so far. QGIS may have guessed the layer's own from
        its first feature. A collection stands for shapes of any type, and can have Z and M."""
        kinds = self._types_seen - {Qgis.WkbType.Unknown, Qgis.WkbType.NoGeometry}
        is_mixed = any(
            QgsWkbTypes.geometryType(kind) != Qgis.GeometryType.Polygon or int(kind) % Z in FACETED
            for kind in kinds
        )
        widest = Qgis.WkbType.GeometryCollection if is_mixed or not kinds else Qgis.WkbType.Polygon
        for has, add in (
            (QgsWkbTypes.isCurvedType, QgsWkbTypes.curveType),
            (QgsWkbTypes.isMultiType, QgsWkbTypes.multiType),
            (QgsWkbTypes.hasZ, QgsWkbTypes.addZ),
            (QgsWkbTypes.hasM, QgsWkbTypes.addM),
        ):
            widest = add(widest) if any(map(has, kinds)) else widest
        return widest

    def narrow_to(self, ids: Sequence[int]) -> None:
        """Make it a selection of these features, whose neighbours inform them."""
        self.chosen, self.is_selection, self.count = list(ids), True, max(len(ids), 1)
        self._holding = None

    def source_id(self, feature: QgsFeature) -> Any:
        """What names this feature in the original layer: its primary key, or else its id."""
        if not self._keys:
            return feature.id()
        if len(self._keys) > 1:
            return json.dumps([feature.attribute(index) for index in self._keys], default=str)
        value = feature.attribute(self._keys[0])
        if self._id_field is not None:
            return None if QgsVariantUtils.isNull(value) else value
        if self.whole_ids:
            return value if isinstance(value, int) else None
        return str(value)

    def source_id_of(self, feature_id: int) -> object:
        return self.source_id(next(self._features(QgsFeatureRequest(feature_id))))

    def batches(self, feedback: QgsFeedback | None) -> Iterator[list[QgsFeature]]:
        """The chosen features, whole."""
        return self._batches(self._chosen_features(QgsFeatureRequest()), engine_work(feedback))

    def examined(self, work: Work) -> Iterator[Examined]:
        """Those of a result, with what was found out about them. Reading them is all of `work`."""
        features, done = self._chosen_features(QgsFeatureRequest()), 0
        for examined in self.originals.noticing(batched(features, work)):
            done += len(examined.features)
            work.advance(min(done / self.count, 1))
            yield examined

    def read(self, crs: QgsCoordinateReferenceSystem, work: Work) -> Reading:
        return self._read(self._chosen_features(self._slim(QgsFeatureRequest())), crs, work)

    def read_within(
        self, areas: Sequence[Extent], crs: QgsCoordinateReferenceSystem, work: Work
    ) -> Reading:
        to_own = QgsCoordinateTransform(crs, self.crs, self.context)
        found: dict[int, QgsFeature] = {}
        for area in areas:
            request = QgsFeatureRequest(to_own.transformBoundingBox(QgsRectangle(*area)))
            found.update((f.id(), f) for f in self._features(self._slim(request)))
            work.check()
        return self._read(found.values(), crs, work)

    def _features(self, request: QgsFeatureRequest) -> Iterator[QgsFeature]:
        # An iterator that an error leaves open crashes QGIS if its source is collected first.
        with contextlib.closing(self._source.getFeatures(request)) as features:
            yield from features

    def _batches(self, features: Iterable[QgsFeature], work: Work) -> Iterator[list[QgsFeature]]:
        """In a result, an edit is a person's decision, whether or not the fields say so."""
        batches = batched(features, work)
        if not fields.is_result(self.fields.names()):
            return batches
        return (examined.features for examined in self.originals.noticing(batches))

    def _chosen_features(self, request: QgsFeatureRequest) -> Iterator[QgsFeature]:
        if self.chosen is not None:
            request.setFilterFids(self.chosen)
        count = 0
        with contextlib.closing(self._source.getFeatures(request)) as features:
            for batch in checked_batches(features, self.name):
                count += len(batch)
                yield from batch
        if self._holding is not None:
            self._holding.refuse_short(count)

    def _slim(self, request: QgsFeatureRequest) -> QgsFeatureRequest:
        indices = map(self.fields.lookupField, {*_NUMBERS, *NEEDED})
        return request.setSubsetOfAttributes([index for index in indices if index >= 0])

    def _read(
        self,
        features: Iterable[QgsFeature],
        crs: QgsCoordinateReferenceSystem,
        work: Work,
    ) -> Reading:
        transform = QgsCoordinateTransform(self.crs, crs, self.context)
        project = not transform.isShortCircuited()
        status_at = self.fields.lookupField(fields.STATUS)
        numbers_at = list(map(self.fields.lookupField, _NUMBERS))
        moved_before = fields.is_result(self.fields.names())
        ids: list[int] = []
        wkb, ends, unprojectable, numbers, status = bytearray(), [], [], [], []
        for batch in self._batches(features, work):
            for feature in batch:
                geometry = feature.geometry()
                self._types_seen.add(kind := geometry.wkbType())
                if kind not in _PLAIN_TYPES:
                    geometry = flattened(geometry)
                if project and not geometry.isEmpty() and not projected(geometry, transform):
                    unprojectable.append(len(ids))
                    geometry = QgsGeometry()
                ids.append(feature.id())
                wkb += geometry.asWkb().data()
                ends.append(len(wkb))
            if moved_before:
                status += [status_code(f.attribute(status_at)) for f in batch]
                numbers += [_number(f.attribute(index)) for f in batch for index in numbers_at]
        count = len(ids)
        table = np.nan_to_num(np.reshape(numbers, (-1, 3))) if numbers else np.zeros((count, 3))
        return Reading(
            np.array(ids, np.int64),
            Shapes(bytes(wkb), np.array(ends, np.int64)),
            np.isin(np.arange(count), unprojectable),
            table[:, :2],
            np.array(status, np.uint8) if status else np.full(count, NO_STATUS, np.uint8),
            table[:, 2],
        )


def batched(features: Iterable[QgsFeature], work: Work) -> Iterator[list[QgsFeature]]:
    stream = iter(features)
    while batch := list(itertools.islice(stream, _BATCH)):
        work.check()
        yield batch


def projected(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> bool:
    try:
        geometry.transform(transform)
    except QgsCsException:
        return False
    return geometry.boundingBox().isFinite()


def flattened(geometry: QgsGeometry) -> QgsGeometry:
    """In two dimensions, with straight edges, and multipolygons for faceted surfaces."""
    if QgsWkbTypes.flatType(geometry.wkbType()) not in _PLAIN_TYPES:
        wkb, geometry = straightened(geometry.asWkb().data()), QgsGeometry()
        if not wkb:
            return geometry
        geometry.fromWkb(wkb)
    geometry.get().dropZValue()
    geometry.get().dropMValue()
    return geometry


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return 0.0
