"""Finding and making the record of a run for QGIS's layers."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProviderRegistry, QgsVectorLayer

from ...core.pipeline.align.record import KEY, LayerReference, RunRecord


def reference_to(layer: QgsMapLayer) -> LayerReference:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "")
    if layer.providerType() in ("gdal", "ogr") and path.is_file():
        table = parts.get("layerName") or ""
        return LayerReference(layer.id(), layer.name(), str(path.resolve()), table)
    # Processing names a layer that it opened itself after its address.
    name = "" if any(sign in layer.name() for sign in "=?/@") else layer.name()
    return LayerReference(layer.id() if name else "", name, "", "")


def record_of(layer: QgsVectorLayer) -> RunRecord | None:
    text = layer.customProperty(KEY) or _stored_in_file(layer)
    return RunRecord.from_json(text, layer.name()) if text else None


def _stored_in_file(layer: QgsVectorLayer) -> str | None:
    if layer.storageType() != "GPKG":
        return None
    reference = reference_to(layer)
    source = gdal.OpenEx(reference.path, gdal.OF_VECTOR)
    return source.GetLayer(reference.table or 0).GetMetadataItem(KEY)
