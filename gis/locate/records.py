"""The existing footprints that results are tied to."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...core.api.errors import InputError

# Footprints are often metres off the roofs, so a modest overlap is enough.
_LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class Record:
    id: Any
    shape: QgsGeometry


class Records:
    """A private copy of a polygon layer. Make it on the layer's thread, then use it on any one."""

    def __init__(
        self, layer: QgsVectorLayer, id_field: str, context: QgsCoordinateTransformContext
    ) -> None:
        self._index = layer.fields().lookupField(id_field) if id_field else None
        if self._index == -1:
            raise InputError(f"{layer.name()} has no field {id_field}; choose one of its fields.")
        self.id_field: QgsField | None = (
            None if self._index is None else layer.fields()[self._index]
        )
        self._source = QgsVectorLayerFeatureSource(layer)
        self._context = context

    def within(self, area: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> list[Record]:
        """The footprints that touch `area`, as valid, flat polygons in `crs`."""
        request = QgsFeatureRequest().setDestinationCrs(crs, self._context).setFilterRect(area)
        records = []
        # QGIS crashes if a source is collected before an iterator that an error has left open.
        with contextlib.closing(self._source.getFeatures(request)) as iterator:
            features = list(iterator)
        for feature in features:
            if not feature.hasGeometry():
                continue
            flat = feature.geometry().constGet().segmentize()
            flat.dropZValue()
            flat.dropMValue()
            shape = QgsGeometry(flat).makeValid()
            shape.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
            if shape.area() > 0:
                name = feature.id() if self._index is None else feature[self._index]
                records.append(Record(name, shape))
        return records

    def under(
        self, outline: QgsGeometry, point: QgsPointXY, crs: QgsCoordinateReferenceSystem
    ) -> Any:
        """The id of the record that `outline` falls on, or None.

        Where it covers several, as on a terrace, the one at `point` is meant.
        """
        best, most = None, 0.0
        for record in self.within(outline.boundingBox(), crs):
            shared = record.shape.intersection(outline).area()
            if shared > record.shape.area() / 2 and record.shape.contains(point):
                return record.id
            if shared > max(most, _LEAST_OVERLAP * min(outline.area(), record.shape.area())):
                best, most = record.id, shared
        return best
