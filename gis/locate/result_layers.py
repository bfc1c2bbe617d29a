"""A results file in a project: its objects, their sightings, and one layer for all the masks."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataProvider,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsRelation,
    QgsRelationContext,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtGui import QColor

from ...core.api.errors import InputError
from ...core.api.fields import SOURCE_ID
from . import forms
from .features import STYLE
from .mask_files import COLOUR
from .results import Results
from .sightings import new_key
from .tables import KEY, OBJECTS, SIGHTINGS

IS_MASK = "roofpin/mask"  # a custom property of the layer of masks
_RELATION = "roofpin/relation"  # one of the objects' layer: the id that its form refers to
_MASKS = "Located masks"


def file_of(layer: QgsMapLayer) -> Path:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(parts.get("path") or "").resolve()


def table_of(layer: QgsMapLayer) -> str:
    """A layer that names no table shows the first, which in a results file is the objects'."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return parts.get("layerName") or OBJECTS


class ResultLayers:
    """Each layer is None while it is not in the project."""

    def __init__(self, results: Results) -> None:
        self.results, self._project = results, results.project

    @property
    def objects(self) -> QgsVectorLayer | None:
        return self._table(OBJECTS)

    @property
    def sightings(self) -> QgsVectorLayer | None:
        return self._table(SIGHTINGS)

    @property
    def masks(self) -> QgsRasterLayer | None:
        return next(iter(self._layers_of(self.results.masks.mosaic)), None)

    def show(self) -> QgsVectorLayer:
        """Add what the project lacks, and catch up with the file, which must be of format 2."""
        self.reload()
        objects = self.objects or self._add_objects()
        sightings = self.sightings or self._add_sightings(objects)
        forms.arrange_objects(objects, self._relation(objects, sightings), self.results.choices())
        self._show_masks(objects)
        return objects

    def reload(self) -> None:
        for layer in self._layers_of(self.results.path):
            layer.reload()
            layer.updateExtents()
            layer.triggerRepaint()

    def objects_within(
        self, box: QgsRectangle, crs: QgsCoordinateReferenceSystem
    ) -> list[tuple[str, QgsGeometry]]:
        """Each one's footprint id, or an empty text, and its outline in `crs`."""
        if (layer := self.objects) is None:
            return []
        request = QgsFeatureRequest(box).setDestinationCrs(crs, self._project.transformContext())
        return [
            (str(feature.attributeMap().get(SOURCE_ID) or ""), feature.geometry())
            for feature in layer.getFeatures(request)
        ]

    def refuse_unsaved_edits(self) -> None:
        for layer in filter(None, (self.objects, self.sightings)):
            if layer.isModified():
                raise InputError(f"{layer.name()} has unsaved edits; save or discard them first.")

    def refuse_unsaved_deletions(self) -> None:
        """A sighting could be filed under such an object, and would then go with it."""
        layer = self.objects
        if layer is not None and layer.isEditable() and layer.editBuffer().deletedFeatureIds():
            raise InputError(f"{layer.name()} has unsaved deletions; save or discard them first.")

    def fill_in_defaults(self, object_id: int) -> None:
        """Give a new object what the layer's settings prescribe for the analyst's fields."""
        layer = self.show()
        blank = QgsVectorLayerUtils.createFeature(layer, layer.getFeature(object_id).geometry())
        own = map(layer.fields().lookupField, forms.own_fields(layer))
        values = {at: blank[at] for at in own if layer.defaultValueDefinition(at).isValid()}
        if values:
            layer.dataProvider().changeAttributeValues({object_id: values})

    def move_to(self, other: Results) -> None:
        """Point the layers at a copy of the file, keeping their settings."""
        options = QgsDataProvider.ProviderOptions()
        for table in (OBJECTS, SIGHTINGS):
            if (layer := self._table(table)) is not None:
                layer.setDataSource(f"{other.path}|layername={table}", layer.name(), "ogr", options)
        if (masks := self.masks) is not None:
            self._project.removeMapLayer(masks.id())

    def _layers_of(self, path: Path) -> list[QgsMapLayer]:
        layers, path = self._project.mapLayers().values(), path.resolve()
        return [layer for layer in layers if layer.isValid() and file_of(layer) == path]

    def _table(self, table: str) -> QgsVectorLayer | None:
        layers = self._layers_of(self.results.path)
        return next((layer for layer in layers if table_of(layer) == table), None)

    def _open(self, table: str, name: str) -> QgsVectorLayer:
        return QgsVectorLayer(f"{self.results.path}|layername={table}", name, "ogr")

    def _add_objects(self) -> QgsVectorLayer:
        layer = self._open(OBJECTS, "Located")
        layer.loadNamedStyle(str(STYLE))
        self._project.addMapLayer(layer, False)
        self._project.layerTreeRoot().insertLayer(0, layer).setExpanded(False)
        return layer

    def _add_sightings(self, objects: QgsVectorLayer) -> QgsVectorLayer:
        layer = self._open(SIGHTINGS, "Sightings")
        forms.arrange_sightings(layer)
        self._add_below(objects, layer)
        return layer

    def _add_below(self, objects: QgsVectorLayer, layer: QgsMapLayer) -> None:
        self._project.addMapLayer(layer, False)
        root = self._project.layerTreeRoot()
        node = root.findLayer(objects)
        group, at = (node.parent(), node.parent().children().index(node) + 1) if node else (root, 0)
        group.insertLayer(at, layer).setExpanded(False)

    def _relation(self, objects: QgsVectorLayer, sightings: QgsVectorLayer) -> QgsRelation:
        if not objects.customProperty(_RELATION):
            objects.setCustomProperty(_RELATION, f"roofpin_{new_key()}")
        manager = self._project.relationManager()
        relation = manager.relation(objects.customProperty(_RELATION))
        if not relation.isValid():
            relation = QgsRelation(QgsRelationContext(self._project))
            relation.setId(objects.customProperty(_RELATION))
            relation.setName("Photos")
            relation.setReferencedLayer(objects.id())
            relation.setReferencingLayer(sightings.id())
            relation.addFieldPair(KEY, KEY)
            manager.addRelation(relation)
        return relation

    def _show_masks(self, objects: QgsVectorLayer) -> None:
        files = self.results.masks
        for old in list(self._project.mapLayers().values()):  # format 1 had a layer for each
            path = file_of(old) if old.customProperty(IS_MASK) else Path()
            is_single = path.parent == files.folder.resolve() and path.suffix == ".tif"
            if is_single or (path == files.mosaic.resolve() and not path.exists()):
                self._project.removeMapLayer(old.id())
        root = self._project.layerTreeRoot()
        if (group := root.findGroup(_MASKS)) is not None and not group.children():
            group.parent().removeChildNode(group)
        if (layer := self.masks) is not None:  # its extent changes, which `reload` overlooks
            layer.setDataSource(str(files.mosaic), layer.name(), "gdal")
        elif files.mosaic.exists():
            layer = QgsRasterLayer(str(files.mosaic), _MASKS, "gdal")
            inside = QgsPalettedRasterRenderer.Class(1, QColor(*COLOUR), "Object")
            layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, [inside]))
            layer.setCustomProperty(IS_MASK, True)
            self._add_below(objects, layer)
