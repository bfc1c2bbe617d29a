"""`roofpin:report`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
)

from ..report.report import Report
from .base import Algorithm, Parameters
from .polygons import chosen_features, polygon_source


class ReportAlgorithm(Algorithm):
    """Writes one HTML file about a result of Align and its review: the counts by outcome, the
    shifts and a map of them, the gone and added buildings, who reviewed, and the error rate if a
    random sample was checked. It needs no reference data.

    With imagery, it also shows some buildings before and after.
    """

    key, title = "report", "Report on a result"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.addParameter(polygon_source("INPUT", "Result of Align"))
        self.addParameter(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery", optional=True))
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", "Report", "HTML files (*.html *.htm)")
        )

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        layer, chosen = chosen_features(self, parameters, "INPUT", context)
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._report = Report(layer, imagery, context.transformContext(), chosen)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        return {"OUTPUT": self.outputs.write_report(self._report.html(feedback))}
