"""The Processing parameters that Locate's algorithms share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterVectorLayer,
    QgsProcessingUtils,
    QgsProject,
)

from ...core.api.errors import InputError
from ...core.api.locate import Method, Models, Segmenter, View
from ...core.pipeline.locate.run import AUTO
from ..algorithms.base import Algorithm, Parameters, choice
from ..footprints import Footprints
from ..imagery import open_imagery
from .examples import read_accepted, write_examples
from .models import choose_models


def values(enumeration: Any) -> list[str]:
    return [member.value for member in enumeration]


def add_model_parameters(algorithm: Algorithm) -> None:
    algorithm.addParameter(choice("METHOD", "Method", [AUTO, *values(Method)]))
    algorithm.addParameter(
        QgsProcessingParameterFile("CHECKPOINT", "TROGeo checkpoint", optional=True)
    )
    algorithm.add_advanced(choice("SEGMENTER", "Segmenter", values(Segmenter)))
    algorithm.add_advanced(
        QgsProcessingParameterFile(
            "SAM_CHECKPOINT", "SAM's .pth file, or SAM 2's folder", optional=True
        )
    )


def read_models(
    algorithm: Algorithm, parameters: Parameters, context: QgsProcessingContext, view: View
) -> Models:
    return choose_models(
        view,
        algorithm.parameterAsEnumString(parameters, "METHOD", context),
        algorithm.parameterAsFile(parameters, "CHECKPOINT", context),
        Segmenter(algorithm.parameterAsEnumString(parameters, "SEGMENTER", context)),
        algorithm.parameterAsFile(parameters, "SAM_CHECKPOINT", context),
    )


def add_register_parameters(algorithm: Algorithm) -> None:
    add, polygons = algorithm.addParameter, [QgsProcessing.SourceType.TypeVectorPolygon]
    add(QgsProcessingParameterVectorLayer("FOOTPRINTS", "Footprints", polygons, optional=True))
    add(
        QgsProcessingParameterField(
            "ID_FIELD", "Footprints' id", parentLayerParameterName="FOOTPRINTS", optional=True
        )
    )


def read_register(
    algorithm: Algorithm, parameters: Parameters, context: QgsProcessingContext
) -> Footprints | None:
    layer = algorithm.parameterAsVectorLayer(parameters, "FOOTPRINTS", context)
    field = algorithm.parameterAsString(parameters, "ID_FIELD", context)
    return None if layer is None else Footprints(layer, context.transformContext(), id_field=field)


def count(name: str, title: str, default: int = 0) -> QgsProcessingParameterNumber:
    return QgsProcessingParameterNumber(name, title, defaultValue=default, minValue=0)


class ExampleInputs:
    """The three sources of examples. Make it on the layers' thread."""

    @staticmethod
    def add_parameters(algorithm: Algorithm) -> None:
        add, polygons = algorithm.addParameter, [QgsProcessing.SourceType.TypeVectorPolygon]
        folder = QgsProcessingParameterFile.Behavior.Folder
        add(QgsProcessingParameterFile("EXAMPLES", "CVOGL or examples", folder, optional=True))
        for name, title in (
            ("ACCEPTED", "Locations accepted in the Locate dock"),
            ("FOOTPRINTS", "Footprints to simulate views of"),
        ):
            add(QgsProcessingParameterVectorLayer(name, title, polygons, optional=True))
        for name, title in (
            ("IMAGERY", "Imagery, for accepted locations and footprints"),
            ("SECOND_DATE", "Imagery of another date, for the simulated photos"),
        ):
            add(QgsProcessingParameterRasterLayer(name, title, optional=True))
        add(choice("VIEW", "View", values(View)))

    def __init__(
        self, algorithm: Algorithm, parameters: Parameters, context: QgsProcessingContext
    ) -> None:
        self.view = View(algorithm.parameterAsEnumString(parameters, "VIEW", context))
        self._folder = algorithm.parameterAsFile(parameters, "EXAMPLES", context)
        accepted, footprints = (
            algorithm.parameterAsVectorLayer(parameters, name, context)
            for name in ("ACCEPTED", "FOOTPRINTS")
        )
        if bool(self._folder) == (accepted is not None or footprints is not None):
            raise InputError(
                "Give a folder of examples, or else imagery with accepted locations or footprints."
            )
        if self._folder:
            return
        imagery, second = (
            algorithm.parameterAsRasterLayer(parameters, name, context)
            for name in ("IMAGERY", "SECOND_DATE")
        )
        transforms, project = context.transformContext(), context.project() or QgsProject.instance()
        self._imagery = open_imagery(imagery, transforms)
        self._second_date = None if second is None else open_imagery(second, transforms)
        self._accepted = [] if accepted is None else read_accepted(accepted, self._imagery, project)
        self._footprints = None if footprints is None else Footprints(footprints, transforms)

    def folder(self, feedback: QgsProcessingFeedback, destination: str = "") -> str:
        """The folder that was given, or one written from the layers."""
        if self._folder:
            return str(Path(self._folder).absolute())
        target = Path(destination or QgsProcessingUtils.generateTempFilename("examples")).absolute()
        written = write_examples(
            target, self._imagery, self._accepted, self._footprints, self._second_date, feedback
        )
        feedback.pushInfo(f"{written} examples are in {target}.")
        return str(target)
