"""A layer in memory, as Processing's temporary output."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsMapLayerStore,
    QgsMemoryProviderUtils,
)

from ...core.api.files import cannot_write
from .columns import Columns, Kind, is_json, kind_of, to_text
from .sink import Sink, holds_any_shape


@contextlib.contextmanager
def scratch_layer(
    name: str,
    fields: QgsFields,
    geometry_type: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    store: QgsMapLayerStore,
) -> Iterator[Sink]:
    """Made at the end, when it is known which fields hold values of more than one type."""
    features: list[QgsFeature] = []
    sink = Sink(features.extend)
    yield sink
    mixed = [index for index, field in enumerate(fields) if _is_mixed(field, index, features)]
    columns = Columns(fields, fields.names(), dict.fromkeys(mixed, to_text))
    kind = Qgis.WkbType.Unknown if holds_any_shape(geometry_type) else geometry_type
    layer = QgsMemoryProviderUtils.createMemoryLayer(name, columns.fields, kind, crs)
    layer.setCrs(crs)
    layer.dataProvider().addFeatures(columns.fit(features))
    if layer.featureCount() != len(features):
        raise cannot_write("The temporary layer", layer.dataProvider().lastError())
    layer.updateExtents()
    sink.destination = store.addMapLayer(layer).id()


def _is_mixed(field: QgsField, index: int, features: list[QgsFeature]) -> bool:
    """QGIS gives a JSON field the type of its first value."""
    if not is_json(field) or kind_of(field) == Kind.QString:
        return is_json(field)
    own = dict if kind_of(field) == Kind.QVariantMap else list
    values = (feature.attribute(index) for feature in features)
    return any(not isinstance(value, own) and to_text(value) is not None for value in values)
