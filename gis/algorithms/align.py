"""`roofpin:align`."""

from __future__ import annotations

from typing import ClassVar

from qgis.core import (
    NULL,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
)

from ...core.api.align import LARGEST_MAX_SHIFT, METHODS
from ...core.pipeline.align.options import MOVES, Options
from ...core.pipeline.align.record import RunRecord
from ..align.run import LayerAlignment
from ..align.style import show_as_result
from .base import Algorithm, Parameters, choice
from .polygons import POLYGON, chosen_features, footprints_of, polygon_source


class AlignAlgorithm(Algorithm):
    """Moves each building footprint onto its roof as this imagery shows it, which on oblique
    imagery is not its ground position. Footprints are only translated; the input is not changed.

    The result has each offset in metres east and north (rp_dx_m, rp_dy_m), a confidence
    (rp_conf), a status (rp_status), for those to review the reason (rp_reason), and how well
    the outline fits the roof (rp_fit).

    The method "auto" is the accurate one; "paper" and "correlation" are there for comparison.
    """

    key, title = "align", "Align footprints to roofs"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        real = QgsProcessingParameterNumber.Type.Double
        limits = {"minValue": 0, "maxValue": LARGEST_MAX_SHIFT}
        self.addParameter(polygon_source("INPUT", "Footprints"))
        self.addParameter(QgsProcessingParameterRasterLayer("IMAGERY", "Imagery"))
        self.addParameter(
            QgsProcessingParameterNumber(
                "MAX_SHIFT",
                f"Largest shift (metres, up to {LARGEST_MAX_SHIFT:g}; else it is found)",
                real,
                optional=True,
            )
        )
        self.add_advanced(
            QgsProcessingParameterNumber(
                "MIN_SHIFT",
                "Smallest shift (metres; else from the resolution)",
                real,
                optional=True,
                **limits,
            )
        )
        for name, label, choices in (("METHOD", "Method", METHODS), ("MOVE", "Move", MOVES)):
            self.add_advanced(choice(name, label, choices))
        self.add_advanced(
            QgsProcessingParameterBoolean(
                "KEEP_WALLS", "Move buildings that share a wall as one", True
            )
        )
        self.add_advanced(polygon_source("CONTROL", "Controls (correctly placed roofs)", True))
        self.add_advanced(
            QgsProcessingParameterFile(
                "MODEL", "Offset model", extension="safetensors", optional=True
            )
        )
        self.addParameter(QgsProcessingParameterFeatureSink("OUTPUT", "Aligned", POLYGON))
        self.addOutput(QgsProcessingOutputString("SUMMARY", "Summary"))
        self.addOutput(QgsProcessingOutputNumber("SHIFT_EAST", "Median shift east (metres)"))
        self.addOutput(QgsProcessingOutputNumber("SHIFT_NORTH", "Median shift north (metres)"))

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        def metres(name: str) -> float | None:
            is_empty = parameters.get(name) in (None, "", NULL)
            return None if is_empty else self.parameterAsDouble(parameters, name, context)

        options = Options(
            max_shift=metres("MAX_SHIFT"),
            min_shift=metres("MIN_SHIFT"),
            method=self.parameterAsEnumString(parameters, "METHOD", context),
            move=self.parameterAsEnumString(parameters, "MOVE", context),
            keep_walls=self.parameterAsBoolean(parameters, "KEEP_WALLS", context),
            model=self.parameterAsFile(parameters, "MODEL", context),
        )
        layer, chosen = chosen_features(self, parameters, "INPUT", context)
        imagery = self.parameterAsRasterLayer(parameters, "IMAGERY", context)
        controls = None
        if parameters.get("CONTROL") not in (None, ""):
            controls = footprints_of(self, parameters, "CONTROL", context)
        transforms = context.transformContext()
        self._alignment = LayerAlignment(layer, imagery, options, transforms, chosen, controls)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        destination, summary = self._alignment.run(self.outputs.layer, feedback)
        feedback.pushInfo(summary.text)
        if summary.warning:
            feedback.pushWarning(summary.warning)
        if context.willLoadLayerOnCompletion(destination):
            details = context.layerToLoadOnCompletionDetails(destination)
            details.setPostProcessor(_ResultStyler(self._alignment.record))
        east, north = summary.shift
        return {
            "OUTPUT": destination,
            "SUMMARY": summary.text,
            "SHIFT_EAST": east,
            "SHIFT_NORTH": north,
        }


class _ResultStyler(QgsProcessingLayerPostProcessorInterface):
    _waiting: ClassVar[list[_ResultStyler]] = []  # QGIS does not keep the Python half alive

    def __init__(self, record: RunRecord) -> None:
        super().__init__()
        self._record = record
        self._waiting.append(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        show_as_result(layer, self._record)
