"""`roofpin:exportlabels`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
)

from ..align.labels import export_labels
from ..imagery import open_imagery
from .base import Algorithm, Parameters
from .polygons import footprints_of, polygon_source


class ExportLabelsAlgorithm(Algorithm):
    """Writes GeoTIFF chips for training a segmentation model, in the folders images (the imagery
    as displayed), masks (1 on a building) and confidence (0 to 1, a weight for the loss).
    TorchGeo's RasterDataset reads each folder as it is.

    Chips are cut on the imagery's own grid, or a whole multiple of it for a coarser resolution.
    """

    key, title = "exportlabels", "Export training labels"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        kinds = QgsProcessingParameterNumber.Type
        self.addParameter(polygon_source("INPUT", "Aligned footprints"))
        self.addParameter(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        self.addParameter(
            QgsProcessingParameterNumber(
                "CHIP_SIZE", "Chip size (pixels)", kinds.Integer, 256, False, 32, 4096
            )
        )
        self.addParameter(
            QgsProcessingParameterBoolean(
                "SKIP_REVIEW", "Leave out chips with buildings under review", True
            )
        )
        self.add_advanced(
            QgsProcessingParameterNumber(
                "RESOLUTION", "Metres a pixel (else the imagery's)", kinds.Double, None, True, 0, 10
            )
        )
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", "Chips"))
        self.addOutput(QgsProcessingOutputNumber("CHIPS", "Chips written"))
        self.addOutput(QgsProcessingOutputNumber("LEFT_OUT", "Chips left out"))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        self._footprints = footprints_of(self, parameters, "INPUT", context)
        layer = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        self._imagery = open_imagery(layer, context.transformContext())

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        folder = self.outputs.path()
        written, left_out = export_labels(
            self._footprints,
            self._imagery,
            self.parameterAsInt(parameters, "CHIP_SIZE", context),
            self.parameterAsDouble(parameters, "RESOLUTION", context),
            self.parameterAsBoolean(parameters, "SKIP_REVIEW", context),
            folder,
            feedback,
        )
        return {"OUTPUT": str(folder), "CHIPS": written, "LEFT_OUT": left_out}
