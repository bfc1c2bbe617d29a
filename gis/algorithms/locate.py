"""`roofpin:locate`."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsProcessingUtils,
    QgsRectangle,
)

from ...core.api.errors import InputError
from ...core.api.locate import PhotoInfo, Point, Verdict, View
from ..imagery import Imagery
from ..locate.area import around_camera
from ..locate.features import STYLE, attributes, result_fields, write_mask
from ..locate.finder import Finder, Finding, check_click, open_photo
from ..locate.models import AUTO
from ..locate.parameters import add_model_parameters, read_models, values
from ..locate.records import Records
from .base import Algorithm, Parameters, choice

_DOUBTS = {
    Verdict.GUESS: "the candidates are a guess; check them against the photo",
    Verdict.NO_MATCH: "no confident match; the photo may not be of this area",
}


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
                "CANDIDATES", "Candidates for each click", defaultValue=3, minValue=1, maxValue=10
            )
        )
        polygons = [QgsProcessing.SourceType.TypeVectorPolygon]
        add(QgsProcessingParameterVectorLayer("FOOTPRINTS", "Footprints", polygons, optional=True))
        add(
            QgsProcessingParameterField(
                "ID_FIELD", "Footprints' id", parentLayerParameterName="FOOTPRINTS", optional=True
            )
        )
        add(QgsProcessingParameterFeatureSink("OUTPUT", "Located", polygons[0]))
        add(
            QgsProcessingParameterRasterDestination(
                "OUTPUT_MASK", "Mask", optional=True, createByDefault=False
            )
        )

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        transforms = context.transformContext()
        self._clicks = _parse_clicks(self.parameterAsString(parameters, "CLICKS", context))
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._imagery = Imagery(imagery, transforms)
        footprints = self.parameterAsVectorLayer(parameters, "FOOTPRINTS", context)
        self.refuse_overwriting(footprints, parameters)
        field = self.parameterAsString(parameters, "ID_FIELD", context)
        self._records = None if footprints is None else Records(footprints, field, transforms)
        self._mask = self.parameterAsOutputLayer(parameters, "OUTPUT_MASK", context)
        self._photo = self.parameterAsFile(parameters, "PHOTO", context)
        inputs = [Path(source).resolve() for source in (imagery.source(), self._photo)]
        if self._mask and Path(self._mask).resolve() in inputs:
            raise InputError("The mask would replace an input; choose another name.")
        if self._mask and Path(self._mask).suffix.lower() not in (".tif", ".tiff"):
            raise InputError("The mask is a GeoTIFF; give it a name that ends in .tif.")

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        photo = open_photo(str(Path(self._photo).absolute()), feedback)
        if (view := self.parameterAsEnumString(parameters, "VIEW", context)) != AUTO:
            photo = dataclasses.replace(photo, view=View(view))
        for click in self._clicks:
            check_click(photo, click)
        models = read_models(self, parameters, context, photo.view)
        area = self._area(photo, parameters, context, feedback)
        finder = Finder(
            photo, self._imagery, area, models, self._records, context.transformContext()
        )
        feedback.pushInfo(f"View: {photo.view.value}. Method: {models.method.value}.")
        if download := finder.download:
            feedback.pushInfo(download.notice(self._imagery.name))
        count = self.parameterAsInt(parameters, "CANDIDATES", context)
        findings = [finder.locate(click, count, feedback) for click in self._clicks]
        for number, finding in enumerate(findings, 1):
            if doubt := _DOUBTS.get(finding.leads.verdict):
                feedback.pushWarning(f"Click {number}: {doubt}.")
        return self._write(finder, findings, parameters, context)

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if context.willLoadLayerOnCompletion(self._outputs["OUTPUT"]):
            layer = QgsProcessingUtils.mapLayerFromString(self._outputs["OUTPUT"], context)
            layer.loadNamedStyle(str(STYLE))
        return self._outputs

    def _area(
        self,
        photo: PhotoInfo,
        parameters: Parameters,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> QgsRectangle:
        imagery = self._imagery
        if parameters.get("EXTENT"):
            return self.parameterAsExtent(parameters, "EXTENT", context, imagery.crs)
        area = around_camera(photo.camera, photo.view, imagery, context.transformContext())
        if area is None and photo.camera.position:
            feedback.pushWarning(
                f"The photo's position is off {imagery.name}; searching all of it."
            )
        return imagery.extent if area is None else area

    def _write(
        self,
        finder: Finder,
        findings: list[Finding],
        parameters: Parameters,
        context: QgsProcessingContext,
    ) -> Parameters:
        fields = result_fields(self._records.id_field if self._records else None)
        features = []
        for number, finding in enumerate(findings, 1):
            for rank, candidate in enumerate(finding.candidates, 1):
                feature = QgsFeature(fields)
                feature.setGeometry(candidate.shape)
                for name, value in attributes(finder, finding, candidate, number, rank).items():
                    feature[name] = value
                features.append(feature)
        best = {f["rp_click"]: f.geometry() for f in features if f["rp_rank"] == 1}
        crs = self._imagery.crs
        with self.output_layer(parameters, context, fields, Qgis.WkbType.Polygon, crs) as sink:
            sink.add(features)
            self._outputs = {"OUTPUT": sink.destination}
            if self._mask and best:
                write_mask(Path(self._mask), best, self._imagery)
                self._outputs["OUTPUT_MASK"] = self._mask
        return self._outputs


def _parse_clicks(text: str) -> list[Point]:
    try:
        pairs = [pair.split(",") for pair in text.strip().strip(";").split(";")]
        return [(float(x), float(y)) for x, y in pairs]
    except ValueError:
        raise InputError("Give the clicks in pixels as x,y;x,y, such as 410,275;80,96.") from None
