"""`roofpin:evaluate`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterExtent,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
)

from ...core.api.evaluation import FIGURES
from ..align.evaluation import evaluate
from .base import Algorithm, Parameters
from .polygons import footprints_of, polygon_source


class EvaluateAlgorithm(Algorithm):
    """Compares footprints with correctly placed ones: the OMAF paper's two-class mIoU, IoU and
    offset error for each building, and for a result of Align, the KL divergence between its
    offsets and the true ones.

    Buildings are matched by a field that both layers have or, without one, by shape and nearness.
    The area compared is the box around the reference, unless you give another.
    """

    key, title = "evaluate", "Evaluate footprints"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.addParameter(polygon_source("INPUT", "Footprints"))
        self.addParameter(polygon_source("REFERENCE", "Reference"))
        self.addParameter(
            QgsProcessingParameterField("ID_FIELD", "Common id", None, "REFERENCE", optional=True)
        )
        self.addParameter(QgsProcessingParameterExtent("EXTENT", "Area compared", optional=True))
        self.addParameter(
            QgsProcessingParameterFileDestination(
                "OUTPUT", "Report", "HTML files (*.html *.htm)", optional=True
            )
        )
        for name, label in FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, label))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        self._footprints = footprints_of(self, parameters, "INPUT", context)
        self._reference = footprints_of(self, parameters, "REFERENCE", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context, self._reference.crs)
        self._extent = None if extent.isEmpty() else extent

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        id_field = self.parameterAsString(parameters, "ID_FIELD", context)
        result = evaluate(self._footprints, self._reference, id_field, self._extent, feedback)
        return {**result.figures, "OUTPUT": self.outputs.write_report(result.report)}
