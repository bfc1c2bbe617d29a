"""Finding and making the record of a run for QGIS's layers."""

from __future__ import annotations

import contextlib
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProviderRegistry, QgsVectorLayer

from ...core.pipeline.align.record import KEY, LayerReference, RunRecord


def safe_name(layer: QgsMapLayer) -> str | None:
    """None where it may hold a key: Processing names a layer that it opened after its address."""
    return None if any(sign in layer.name() for sign in "=?/@") else layer.name()


def reference_to(layer: QgsMapLayer) -> LayerReference:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "")
    if layer.providerType() in ("gdal", "ogr") and path.is_file():
        table = parts.get("layerName") or ""
        return LayerReference(layer.id(), layer.name(), str(path.resolve()), table)
    name = safe_name(layer) or ""
    return LayerReference(layer.id() if name else "", name, "", "")


def record_of(layer: QgsVectorLayer) -> RunRecord | None:
    text = layer.customProperty(KEY) or _stored_in_file(layer)
    return RunRecord.from_json(text, layer.name()) if text else None


def _stored_in_file(layer: QgsVectorLayer) -> str | None:
    if layer.storageType() != "GPKG":
        return None
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    address = "".join(parts.get(key) or "" for key in ("vsiPrefix", "path", "vsiSuffix"))
    # The file may have gone since QGIS opened it. GDAL then raises or gives None, as it is set to.
    with contextlib.suppress(RuntimeError):
        source = gdal.OpenEx(address, gdal.OF_VECTOR)
        table = source and source.GetLayer(parts.get("layerName") or parts.get("layerId") or 0)
        if table is not None:
            return table.GetMetadataItem(KEY)
    return None
