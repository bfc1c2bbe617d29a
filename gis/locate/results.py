"""The layer on disk that accepted candidates are added to."""

from __future__ import annotations

import uuid
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsFeature,
    QgsFeatureRequest,
    QgsPalettedRasterRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtGui import QColor

from ...core.api.errors import InputError, RoofPinError
from ...core.api.output.layer_file import LayerFile
from ...core.pipeline.locate.finder import Candidate, Finder, Finding
from ...core.pipeline.locate.run import field_values
from ..align.schema import new_field
from ..engine import engine_work
from ..output import vector_file
from .features import FIELD_NAMES, STYLE, geometry_of, mask_of, result_fields

IS_MASK = "roofpin/mask"  # a custom property of the mask layers
_TABLE = "located"
_MASK_GROUP = "Located masks"


class Results:
    """The table `located` of a GeoPackage, which is created when the first result is accepted."""

    def __init__(self, path: Path, project: QgsProject) -> None:
        self.path = path if path.suffix.lower() == ".gpkg" else Path(f"{path}.gpkg")
        self._project = project
        self._uri = f"{self.path}|layername={_TABLE}"

    def photos(self) -> list[Path]:
        """The photo of each result."""
        layer = self._open()
        if layer is None or layer.fields().lookupField("rp_photo") < 0:
            return []
        request = QgsFeatureRequest().setSubsetOfAttributes(["rp_photo"], layer.fields())
        names = [feature["rp_photo"] for feature in layer.getFeatures(request)]
        return [photo_path(name, self._project) for name in names if name]

    def accept(
        self, finder: Finder, finding: Finding, rank: int, candidate: Candidate
    ) -> tuple[QgsVectorLayer, QgsFeature]:
        """Save a candidate with its mask, and show both in the project."""
        layer = self._shown(finder)
        photo = Path(finder.photo.path)
        mask = Path(f"{self.path.stem}_masks", f"{photo.stem}_{uuid.uuid4().hex[:8]}.tif")
        values = {
            **field_values(
                finder, finding, candidate, self.photos().count(photo.resolve()) + 1, rank
            ),
            "rp_verdict": "accepted",
            "rp_photo": self._project.writePath(photo.as_posix()),
            "rp_mask": mask.as_posix(),
        }
        shape = geometry_of(candidate)
        shape.transform(QgsCoordinateTransform(finder.imagery.crs, layer.crs(), self._project))
        shape.convertToMultiType()
        fields = layer.fields()
        known = {fields.lookupField(n): v for n, v in values.items() if fields.lookupField(n) >= 0}
        feature = QgsVectorLayerUtils.createFeature(layer, shape, known)
        picture = mask_of({1: geometry_of(candidate)}, finder.imagery, engine_work(None))
        with picture.staged(self.path.parent / mask):
            # Past the edit buffer, so that it is saved at once and the analyst's edits stay theirs.
            saved, added = layer.dataProvider().addFeatures([feature])
            if not saved:
                raise RoofPinError(
                    f"The result could not be added to {self.path} "
                    f"({layer.dataProvider().lastError()}); choose another results file."
                )
        layer.updateExtents()
        layer.triggerRepaint()
        self._show_mask(self.path.parent / mask)
        return layer, layer.getFeature(added[0].id())

    def _open(self) -> QgsVectorLayer | None:
        layer = QgsVectorLayer(self._uri, "Located", "ogr") if self.path.is_file() else None
        return layer if layer is not None and layer.isValid() else None

    def _shown(self, finder: Finder) -> QgsVectorLayer:
        for layer in self._project.mapLayers().values():
            path, _, rest = layer.source().partition("|layername=")
            if Path(path) == self.path and rest.split("|")[0] in ("", _TABLE) and layer.isValid():
                return layer
        if not LayerFile(self.path, _TABLE).exists():
            fields = result_fields(new_field("rp_src_id", str), new_field("rp_mask", str))
            crs, context = finder.imagery.crs, self._project.transformContext()
            with vector_file(self.path, fields, Qgis.WkbType.MultiPolygon, crs, context, _TABLE):
                pass
        layer = self._open()
        if layer is None or layer.fields().lookupField("rp_photo") < 0:
            raise InputError(f"{self.path.name} holds something else; choose another results file.")
        layer.loadNamedStyle(str(STYLE))
        self._project.addMapLayer(layer, False)
        self._project.layerTreeRoot().insertLayer(0, layer)
        return layer

    def _show_mask(self, path: Path) -> None:
        layer = QgsRasterLayer(str(path), path.stem)
        inside = QgsPalettedRasterRenderer.Class(1, QColor(0, 229, 160, 70), "Object")
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, [inside]))
        layer.setCustomProperty(IS_MASK, True)
        root = self._project.layerTreeRoot()
        group = root.findGroup(_MASK_GROUP)
        if group is None:
            group = root.insertGroup(1, _MASK_GROUP)
            group.setExpanded(False)
        self._project.addMapLayer(layer, False)
        group.addLayer(layer).setExpanded(False)


def photo_path(stored: str, project: QgsProject) -> Path:
    """The file that a value of `rp_photo` names."""
    return Path(project.readPath(stored)).resolve()


def has_own_fields(layer: QgsVectorLayer) -> bool:
    """Whether the analyst has added fields for a form to ask about."""
    keys = layer.primaryKeyAttributes()
    names = layer.fields().names()
    return any(name not in FIELD_NAMES and i not in keys for i, name in enumerate(names))
