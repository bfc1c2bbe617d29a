"""`roofpin:evaluatelocator`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFileDestination,
)

from ...core.api.locate_learning import RESULT, SPLITS, EvaluateLocator
from ..engine import call_in_own_process
from ..locate.parameters import ExampleInputs, add_model_parameters, count, read_models
from .base import Algorithm, Parameters, choice

_METRICS = {
    "ACC25": "Acc@0.25",
    "ACC50": "Acc@0.5",
    "MIOU": "mIoU",
    "MDICE": "mDice",
    "AAE": "AAE",
    "ME": "ME",
}


class EvaluateLocatorAlgorithm(Algorithm):
    """Scores a method of Locate with the TROGeo paper's metrics, and writes a report with pictures.

    The examples are CVOGL, a folder written by "Train TROGeo", or layers: the locations accepted in
    the Locate dock, and footprints of which oblique views are simulated.

    For your own examples the split "test" is all of them, so use "val" for those that the
    checkpoint was trained on. The report also gives the best that a detector of boxes or a
    retrieval of squares could score.
    """

    key = "evaluatelocator"
    title = "Evaluate Locate"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        ExampleInputs.add_parameters(self)
        add_model_parameters(self)
        self.addParameter(choice("SPLIT", "Split", list(SPLITS)))
        self.addParameter(count("LIMIT", "Most examples to use (0 for all)"))
        self.add_advanced(count("AREA", "Side of the search area in metres (0 for 512)"))
        self.add_advanced(
            QgsProcessingParameterBoolean("AS_PUBLISHED", "Follow the paper's procedure", False)
        )
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", "Report", "HTML files (*.html *.htm)")
        )
        for name, title in _METRICS.items():
            self.addOutput(QgsProcessingOutputNumber(name, title))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        self._examples = ExampleInputs(self, parameters, context)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        view = self._examples.view
        models = read_models(self, parameters, context, view)
        request = EvaluateLocator(
            self._examples.folder(feedback),
            models,
            view,
            self.parameterAsEnumString(parameters, "SPLIT", context),
            self.parameterAsInt(parameters, "LIMIT", context),
            self.parameterAsInt(parameters, "AREA", context),
            self.parameterAsBoolean(parameters, "AS_PUBLISHED", context),
        )
        evaluation = call_in_own_process(request, feedback)
        output = self.outputs.write_report(evaluation.html)
        feedback.pushInfo(f"Scored {models.method.value} on {evaluation.count} examples.")
        figures = evaluation.figures[RESULT]
        return {"OUTPUT": output, **{name: figures[title] for name, title in _METRICS.items()}}
