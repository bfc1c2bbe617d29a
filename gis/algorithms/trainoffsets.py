"""`roofpin:trainoffsets`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
)

from ...core.api.offsets import BACKBONES, TRAINING_RESOLUTION
from ..align.training import train_offsets
from ..imagery import open_imagery
from .base import Algorithm, Parameters, choice
from .polygons import footprints_of, polygon_source


class TrainOffsetsAlgorithm(Algorithm):
    """Trains a network to predict each building's offset from the imagery, learning from a result
    of Align. Confident and reviewed buildings count most. Give the file to Align as its model.

    After Cancel or a crash, running it again with the same inputs goes on where it stopped.
    The pretrained backbone is downloaded once: 47 MB for resnet18, 179 MB for resnet101.
    """

    key, title = "trainoffsets", "Train offsets"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        kinds = QgsProcessingParameterNumber.Type
        self.addParameter(polygon_source("INPUT", "Aligned footprints"))
        self.addParameter(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        self.addParameter(choice("BACKBONE", "Backbone", BACKBONES))
        self.addParameter(
            QgsProcessingParameterNumber("STEPS", "Steps", kinds.Integer, 1000, minValue=1)
        )
        self.add_advanced(
            QgsProcessingParameterNumber(
                "RESOLUTION", "Metres a pixel", kinds.Double, TRAINING_RESOLUTION, False, 0.05, 5
            )
        )
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", "Model", "Offset model (*.safetensors)")
        )
        self.addOutput(QgsProcessingOutputNumber("ERROR_M", "Mean error on the examples (metres)"))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        self._footprints = footprints_of(self, parameters, "INPUT", context)
        layer = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._imagery = open_imagery(layer, context.transformContext())

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        path = self.outputs.path()
        trained = train_offsets(
            self._footprints,
            self._imagery,
            self.parameterAsDouble(parameters, "RESOLUTION", context),
            self.parameterAsEnumString(parameters, "BACKBONE", context),
            self.parameterAsInt(parameters, "STEPS", context),
            path,
            feedback,
        )
        if trained.resumed_at:
            feedback.pushInfo(f"Resumed at step {trained.resumed_at}.")
        return {"OUTPUT": str(path), "ERROR_M": trained.error}
