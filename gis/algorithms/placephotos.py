"""`roofpin:placephotos`."""

from __future__ import annotations

import contextlib
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterLayer,
)

from ...core.pipeline.locate.folders import find_photos
from ...core.pipeline.locate.survey import LINK_FIELD_TYPES, PHOTO_FIELD_TYPES, place_and_link
from ..align.originals import from_wkb
from ..align.schema import new_field
from ..engine import engine_work
from ..ground import extent_of
from ..imagery import open_imagery
from ..locate.parameters import add_register_parameters, read_register
from ..locate.placed import survey_of
from .base import Algorithm, Parameters


class PlacePhotosAlgorithm(Algorithm):
    """Places the drone photos of a folder and its subfolders on the imagery.

    Each photo gets a row with the ground that it shows, if rp_verdict is "found". With footprints,
    the links have a row for each building in each photo, with its middle there in rp_px and rp_py;
    the higher rp_score, the better the view.

    A photo is looked for around its GPS position, or else in the search area, which is by default
    all of the imagery. One that fails does not stop the rest. A run that was interrupted goes on
    where it stopped when it is repeated. The first run downloads DINOv2 small (88 MB).
    """

    key = "placephotos"
    title = "Place a folder of photos"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        add, kinds = self.addParameter, QgsProcessing.SourceType
        folder = QgsProcessingParameterFile.Behavior.Folder
        add(QgsProcessingParameterFile("FOLDER", "Folder of photos", folder))
        add(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        add_register_parameters(self)
        self.add_advanced(
            QgsProcessingParameterExtent(
                "EXTENT", "Search area for photos without a position", optional=True
            )
        )
        add(QgsProcessingParameterFeatureSink("OUTPUT", "Placed photos", kinds.TypeVectorPolygon))
        add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_LINKS", "Buildings in photos", kinds.TypeVectorPoint, optional=True
            )
        )

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._imagery = open_imagery(imagery, context.transformContext())
        self._footprints = read_register(self, parameters, context)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        imagery, footprints, work = self._imagery, self._footprints, engine_work(feedback)
        photos = find_photos([Path(self.parameterAsFile(parameters, "FOLDER", context))], work)
        area = imagery.extent
        if parameters.get("EXTENT"):
            area = extent_of(self.parameterAsExtent(parameters, "EXTENT", context, imagery.crs))
        placed, links = place_and_link(survey_of(imagery, area), photos, footprints, work)

        grounds = [
            (one.field_values(), from_wkb(one.placing.placement.ground))
            if one.placing.placement
            else (one.field_values(), QgsGeometry())
            for one in placed
        ]
        tables = {"OUTPUT": (_fields(PHOTO_FIELD_TYPES), Qgis.WkbType.Polygon, grounds)}
        if self.outputs.has_layer("OUTPUT_LINKS"):
            source_id = footprints.source_id_field if footprints else new_field("id", int)
            fields = _fields(LINK_FIELD_TYPES)
            fields.append(QgsField("rp_src_id", source_id.type()))
            points = [(values, QgsGeometry.fromPointXY(QgsPointXY(*at))) for values, at in links]
            tables["OUTPUT_LINKS"] = fields, Qgis.WkbType.Point, points
        sinks = {}
        with contextlib.ExitStack() as writing:  # both are whole before either replaces anything
            for name, (fields, kind, rows) in tables.items():
                layer = self.outputs.layer(fields, kind, imagery.crs, name)
                sinks[name] = writing.enter_context(layer)
                sinks[name].add([_feature(fields, *row) for row in rows])
        return {name: sink.destination for name, sink in sinks.items()}


def _fields(types: dict[str, type]) -> QgsFields:
    fields = QgsFields()
    for name, kind in types.items():
        fields.append(new_field(name, kind))
    return fields


def _feature(fields: QgsFields, values: dict[str, object], shape: QgsGeometry) -> QgsFeature:
    feature = QgsFeature(fields)
    feature.setGeometry(shape)
    feature.setAttributes(list(values.values()))
    return feature
