"""`roofpin:locate`."""

from __future__ import annotations

import contextlib

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingUtils,
)

from ...core.api.locate import View
from ...core.pipeline.locate.finder import Finder
from ...core.pipeline.locate.run import (
    AUTO,
    CANDIDATES,
    MOST_CANDIDATES,
    Row,
    default_area,
    locate_clicks,
    open_clicked_photo,
    parse_clicks,
)
from ...core.pipeline.work import Work
from ..align.schema import new_field
from ..engine import engine_work
from ..ground import extent_of
from ..imagery import open_imagery
from ..locate.features import STYLE, geometry_of, mask_of, result_fields
from ..locate.parameters import (
    add_model_parameters,
    add_register_parameters,
    read_models,
    read_register,
    values,
)
from .base import Algorithm, Parameters, choice


class LocateAlgorithm(Algorithm):
    """Finds the objects under clicks in a drone or street photo, and outlines them on the imagery.

    Clicks are "x,y;x,y" in pixels of the upright photo. Without an extent, the search is around
    the photo's GPS position, or else over the whole imagery; it may be up to 4 km across.

    The method "auto" is TROGeo when there is a checkpoint for the view, and matching otherwise.
    Matching downloads DINOv2 small (88 MB), and outlining SAM 2.1 tiny (156 MB), on first use.

    Each click gets up to three candidates, ranked in rp_rank. rp_verdict is "found", "guess" or
    "no confident match". With footprints, rp_src_id names the one that a candidate falls on.
    """

    key = "locate"
    title = "Locate objects from a photo"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        add = self.addParameter
        add(QgsProcessingParameterFile("PHOTO", "Photo"))
        add(QgsProcessingParameterString("CLICKS", "Clicks (x,y;x,y)"))
        add(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        add(QgsProcessingParameterExtent("EXTENT", "Search area", optional=True))
        add(choice("VIEW", "View", [AUTO, *values(View)]))
        add_model_parameters(self)
        self.add_advanced(
            QgsProcessingParameterNumber(
                "CANDIDATES",
                "Candidates for each click",
                defaultValue=CANDIDATES,
                minValue=1,
                maxValue=MOST_CANDIDATES,
            )
        )
        polygons = [QgsProcessing.SourceType.TypeVectorPolygon]
        add_register_parameters(self)
        add(QgsProcessingParameterFeatureSink("OUTPUT", "Located", polygons[0]))
        add(
            QgsProcessingParameterRasterDestination(
                "OUTPUT_MASK", "Mask", optional=True, createByDefault=False
            )
        )

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        transforms = context.transformContext()
        self._clicks = parse_clicks(self.parameterAsString(parameters, "CLICKS", context))
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._imagery = open_imagery(imagery, transforms)
        self._footprints = read_register(self, parameters, context)
        self._photo = self.parameterAsFile(parameters, "PHOTO", context)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        imagery, work = self._imagery, engine_work(feedback)
        view = self.parameterAsEnumString(parameters, "VIEW", context)
        photo = open_clicked_photo(self._photo, view, self._clicks, work)
        models = read_models(self, parameters, context, photo.view)
        if parameters.get("EXTENT"):
            area = extent_of(self.parameterAsExtent(parameters, "EXTENT", context, imagery.crs))
        else:
            area = default_area(photo, imagery, work)
        finder = Finder(photo, imagery, area, models, self._footprints)
        count = self.parameterAsInt(parameters, "CANDIDATES", context)
        return self._write(locate_clicks(finder, self._clicks, count, work), work)

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if context.willLoadLayerOnCompletion(self._results["OUTPUT"]):
            layer = QgsProcessingUtils.mapLayerFromString(self._results["OUTPUT"], context)
            layer.loadNamedStyle(str(STYLE))
        return self._results

    def _write(self, rows: list[Row], work: Work) -> Parameters:
        footprints = self._footprints
        fields = result_fields(footprints.source_id_field if footprints else new_field("id", int))
        features = []
        for candidate, attributes in rows:
            feature = QgsFeature(fields)
            feature.setGeometry(geometry_of(candidate))
            feature.setAttributes(list(attributes.values()))
            features.append(feature)
        best = {f["rp_click"]: f.geometry() for f in features if f["rp_rank"] == 1}
        mask, masked = self.outputs.optional_path("OUTPUT_MASK"), {}
        # Both are whole before either replaces anything.
        with contextlib.ExitStack() as writing:
            if mask and best:
                writing.enter_context(mask_of(best, self._imagery, work).staged(mask))
                masked = {"OUTPUT_MASK": str(mask)}
            layer = self.outputs.layer(fields, Qgis.WkbType.Polygon, self._imagery.crs)
            sink = writing.enter_context(layer)
            sink.add(features)
        self._results = {"OUTPUT": sink.destination, **masked}
        return self._results
