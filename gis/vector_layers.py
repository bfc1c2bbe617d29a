"""Whether a layer can give footprints, and whether it has given them all."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsDataSourceUri,
    QgsFeature,
    QgsFeatureRequest,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.api.errors import InputError
from ..core.pipeline.layer_files import Contents, damaged, features_held, refuse_short, wkt_field
from .gdal_failures import gdal_failures

_POLYGONAL = (Qgis.GeometryType.Polygon, Qgis.GeometryType.Unknown)  # the last for collections
_MOST_SEARCHED = 100_000  # features, for a first polygon
_FETCHED_AT_ONCE = 2000
_CURES = {
    Contents.GEOJSON_LINES: "unzip it, end its name in .geojsonl, and load that",
    Contents.WKT_TABLE: (
        "unzip it if need be, and load it with Layer > Add Layer > Add Delimited Text Layer, "
        "choosing well known text in the field {field}, and its CRS (mostly EPSG:4326)"
    ),
    Contents.LINES: (
        "convert closed ones with Vector > Geometry Tools > Lines to Polygons, "
        "and set their CRS if they have none"
    ),
    Contents.OTHER: "choose a polygon layer",
}


def refuse_without_polygons(layer: QgsVectorLayer) -> None:
    if layer.geometryType() in _POLYGONAL:
        return
    kinds, names = {layer.geometryType()}, layer.fields().names()
    if layer.isSpatial() and layer.providerType() == "ogr":  # whose type may be its first feature's
        request = QgsFeatureRequest().setNoAttributes().setLimit(_MOST_SEARCHED)
        with contextlib.closing(layer.getFeatures(request)) as features:
            for feature in filter(QgsFeature.hasGeometry, features):
                kinds.add(kind := QgsWkbTypes.geometryType(feature.geometry().wkbType()))
                if kind == Qgis.GeometryType.Polygon:
                    return
    contents = Contents.LINES if Qgis.GeometryType.Line in kinds else Contents.of_table(names)
    cure = _CURES[contents].format(field=wkt_field(names))
    raise InputError(f"{layer.name()} {contents.value}; {cure}.")


def checked_batches(features: Iterable[QgsFeature], name: str) -> Iterator[list[QgsFeature]]:
    """Where GDAL cannot read a feature, QGIS just stops, skips it, or leaves out its shape."""
    stream = iter(features)
    while True:
        with gdal_failures() as failures:
            some = list(itertools.islice(stream, _FETCHED_AT_ONCE))
        if failures:
            raise damaged(name, failures[0].text)
        if not some:
            return
        yield some


class Holding:
    """How many features a layer should give. Make it on the layer's thread."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self._name, self._driver = layer.name(), layer.storageType()
        is_estimate = QgsDataSourceUri(layer.source()).useEstimatedMetadata()
        self._count: int = -1 if is_estimate else layer.featureCount()
        self._path: Path | None = None
        if layer.providerType() == "ogr" and not layer.subsetString():
            parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
            if not parts.get("geometryType"):
                self._path = Path(parts["path"])
        self._in_file: int = layer.dataProvider().featureCount() if self._path else 0

    def refuse_short(self, read: int) -> None:
        held = self._count
        if self._path is not None:  # the count also has unsaved edits in it
            held += features_held(self._path, self._driver, self._in_file) - self._in_file
        refuse_short(self._name, self._driver, read, held)
