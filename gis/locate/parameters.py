"""The Processing parameters that Locate's algorithms share."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
)

from ...core.api.locate import Method, Models, Segmenter, View
from ..algorithms.base import Algorithm, Parameters
from .models import AUTO, choose_models


def choice(name: str, title: str, options: list[str]) -> QgsProcessingParameterEnum:
    """The first option is the default."""
    return QgsProcessingParameterEnum(
        name, title, options, defaultValue=options[0], usesStaticStrings=True
    )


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
