"""`roofpin:trainlocator`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
)

from ...core.api.errors import InputError
from ...core.api.locate_learning import SIZES, TrainLocator
from ..engine import call_in_own_process
from ..locate.parameters import ExampleInputs, count
from .base import Algorithm, Parameters, choice


class TrainLocatorAlgorithm(Algorithm):
    """Trains TROGeo as published, for use as the checkpoint of "Locate objects from a photo".

    The examples are CVOGL, a folder written earlier, or layers: the locations accepted in the
    Locate dock, and footprints of which oblique views are simulated.

    It starts from a TROGeo checkpoint, or else from Swin-S's ImageNet weights (a 190 MB download).
    The published size needs a GPU; the reduced one trains in minutes on a CPU, to try things out.
    A run that was cancelled or killed resumes when it is repeated with the same output.

    To train on a server without QGIS, give a folder for the examples and skip the checkpoint.
    """

    key = "trainlocator"
    title = "Train TROGeo"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        ExampleInputs.add_parameters(self)
        add = self.addParameter
        add(choice("SIZE", "Size of the network", list(SIZES)))
        add(QgsProcessingParameterFile("CHECKPOINT", "Weights to start from", optional=True))
        self.add_advanced(count("EPOCHS", "Epochs (0 for the size's usual number)"))
        self.add_advanced(count("BATCH", "Batch (0 for the size's usual one)"))
        self.add_advanced(count("SEED", "Seed"))
        add(
            QgsProcessingParameterFileDestination(
                "OUTPUT", "Checkpoint", "Checkpoints (*.pth *.pt *.tar)", optional=True
            )
        )
        add(
            QgsProcessingParameterFolderDestination(
                "OUTPUT_EXAMPLES", "Folder for the examples", optional=True, createByDefault=False
            )
        )
        self.addOutput(QgsProcessingOutputNumber("ACC50", "Validation Acc@0.5"))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        self._examples = ExampleInputs(self, parameters, context)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        output, kept = map(self.outputs.optional_path, ("OUTPUT", "OUTPUT_EXAMPLES"))
        if not output and not kept:
            raise InputError("Name a checkpoint to write, or a folder for the examples.")
        outputs: Parameters = {"OUTPUT_EXAMPLES": self._examples.folder(feedback, str(kept or ""))}
        if not output:
            return outputs
        epochs, batch, seed = (
            self.parameterAsInt(parameters, name, context) for name in ("EPOCHS", "BATCH", "SEED")
        )
        request = TrainLocator(
            outputs["OUTPUT_EXAMPLES"],
            str(output.absolute()),
            self._examples.view,
            self.parameterAsEnumString(parameters, "SIZE", context),
            self.parameterAsFile(parameters, "CHECKPOINT", context),
            epochs,
            batch,
            seed,
        )
        trained = call_in_own_process(request, feedback)
        feedback.pushInfo(trained.summary())
        return {**outputs, "OUTPUT": str(output), "ACC50": trained.accuracy}
