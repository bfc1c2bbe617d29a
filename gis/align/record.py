"""What a result layer remembers of its run. Addresses of services are left out: they hold keys."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProviderRegistry, QgsVectorLayer

from ...core.api.errors import InputError
from .options import Options

FORMAT = 1
KEY = "ROOFPIN_RUN"  # of the GeoPackage layer's metadata item, and of the QGIS layer's property


@dataclass(frozen=True)
class LayerReference:
    """`path` and `table` are empty unless the layer is a local file."""

    id: str
    name: str
    path: str
    table: str

    @classmethod
    def to(cls, layer: QgsMapLayer) -> LayerReference:
        parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        path = Path(parts.get("path") or "")
        if layer.providerType() in ("gdal", "ogr") and path.is_file():
            return cls(layer.id(), layer.name(), str(path.resolve()), parts.get("layerName") or "")
        # Processing names a layer that it opened itself after its address.
        name = "" if any(sign in layer.name() for sign in "=?/@") else layer.name()
        return cls(layer.id() if name else "", name, "", "")


@dataclass(frozen=True)
class Record:
    footprints: LayerReference
    imagery: LayerReference
    options: Options

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def of(cls, layer: QgsVectorLayer) -> Record | None:
        text = layer.customProperty(KEY) or _stored_in_file(layer)
        if not text:
            return None
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise InputError(f"{layer.name()} was made by a newer RoofPin; update the plugin.")
        references = (LayerReference(**stored[role]) for role in ("footprints", "imagery"))
        return cls(next(references), next(references), Options(**stored["options"]))


def _stored_in_file(layer: QgsVectorLayer) -> str | None:
    if layer.storageType() != "GPKG":
        return None
    reference = LayerReference.to(layer)
    source = gdal.OpenEx(reference.path, gdal.OF_VECTOR)
    return source.GetLayer(reference.table or 0).GetMetadataItem(KEY)
