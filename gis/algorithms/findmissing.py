"""`roofpin:findmissing`."""

from __future__ import annotations

import contextlib

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ...core.api.errors import InputError
from ...core.api.missing import PROPOSAL_FIELDS, ProposedRoofs
from ...core.pipeline.missing.mosaic import RoofMosaic
from ...core.pipeline.missing.search import found_text
from ..align.originals import from_wkb
from ..align.schema import new_field
from ..engine import engine_work
from ..ground import extent_of
from ..missing.search import LayerSearch
from .base import Algorithm, Parameters
from .polygons import POLYGON, chosen_features, polygon_source


class FindMissingAlgorithm(Algorithm):
    """Proposes an outline for each roof in the imagery that has no footprint. It first learns from
    the footprints what roofs look like here, so they must sit on their roofs: give a result of
    Align. With few footprints or none it still works, but less well.

    The output holds only the proposals, likeliest first, with a confidence in rp_conf. A person
    should look at each. None overlaps a footprint, and those that were dismissed in Review are
    not proposed again. The roof map has the chance of roof in percent.

    The whole layer counts, whatever is selected. The area is by default all of the imagery, or
    for a service, the layer's extent. It takes about half a minute for a square kilometre on two
    cores. The first run downloads DINOv2 small (88 MB) and SAM 2.1 tiny (156 MB).
    """

    key, title = "findmissing", "Find missing roofs"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        add = self.addParameter
        add(polygon_source("INPUT", "Footprints that sit on their roofs", optional=True))
        add(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        add(QgsProcessingParameterExtent("EXTENT", "Area to search", optional=True))
        add(QgsProcessingParameterFeatureSink("OUTPUT", "Proposed roofs", POLYGON))
        add(
            QgsProcessingParameterRasterDestination(
                "OUTPUT_MAP", "Roof map", optional=True, createByDefault=False
            )
        )

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        layer, _ = chosen_features(self, parameters, "INPUT", context)
        if layer is None and parameters.get("INPUT"):
            raise InputError("The footprints cannot be opened; choose a polygon layer.")
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._layers = LayerSearch(layer, imagery, context.transformContext())
        self._extent = None
        if parameters.get("EXTENT"):
            area = self.parameterAsExtent(parameters, "EXTENT", context, imagery.crs())
            self._extent = extent_of(area)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        layers, work = self._layers, engine_work(feedback)
        search = layers.prepare(work.stage("Reading footprints", 0, 0.02), self._extent)
        map_path, mapped = self.outputs.optional_path("OUTPUT_MAP"), {}
        mosaic = RoofMosaic(search.grid) if map_path else None
        roofs = layers.in_own_crs(search.run(work.stage("Searching", 0.02, 1), mosaic))
        fields = QgsFields()
        for name, kind in PROPOSAL_FIELDS.items():
            fields.append(new_field(name, kind))
        with contextlib.ExitStack() as writing:  # both are whole before either replaces anything
            if map_path and mosaic:
                writing.enter_context(layers.roof_map(mosaic).staged(map_path))
                mapped = {"OUTPUT_MAP": str(map_path)}
            layer = self.outputs.layer(fields, Qgis.WkbType.Polygon, layers.crs)
            sink = writing.enter_context(layer)
            sink.add(_features(roofs, fields))
        feedback.pushInfo(found_text(len(roofs)))
        return {"OUTPUT": sink.destination, **mapped}


def _features(roofs: ProposedRoofs, fields: QgsFields) -> list[QgsFeature]:
    features = [QgsFeature(fields) for _ in range(len(roofs))]
    for feature, wkb, *values in zip(
        features, roofs.shapes.split(), *roofs.field_values().values()
    ):
        feature.setGeometry(from_wkb(wkb))
        feature.setAttributes(values)
    return features
