"""What RoofPin's Processing algorithms have in common."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
)

from ...core.api.errors import RoofPinError
from ...core.api.memory import naming_lack_of_memory
from .outputs import Outputs, Parameters, inputs_of


@contextlib.contextmanager
def _as_processing_errors() -> Iterator[None]:
    try:
        with naming_lack_of_memory():
            yield
    except RoofPinError as error:
        raise QgsProcessingException(str(error)) from None


def choice(name: str, title: str, options: Sequence[str]) -> QgsProcessingParameterEnum:
    """The first option is the default."""
    return QgsProcessingParameterEnum(
        name, title, options, defaultValue=options[0], usesStaticStrings=True
    )


class Algorithm(QgsProcessingAlgorithm):
    """Subclasses give `initAlgorithm` and `execute`; their docstring is the help text.

    `execute` writes through `self.outputs`, which has by then checked every destination.
    """

    key: ClassVar[str]
    title: ClassVar[str]

    def name(self) -> str:
        return self.key

    def displayName(self) -> str:
        return self.title

    def shortHelpString(self) -> str:
        return "\n".join(" ".join(part.split()) for part in (self.__doc__ or "").split("\n\n"))

    def createInstance(self) -> Algorithm:
        return type(self)()

    def add_advanced(self, parameter: QgsProcessingParameterDefinition) -> None:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(parameter)

    def take_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Runs first, on the thread that owns the layers: the place to make copies of them."""

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        raise NotImplementedError

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        # Kept for `processAlgorithm`: Processing hides the text of an error raised here.
        self._refusal: RoofPinError | None = None
        try:
            with naming_lack_of_memory():
                self.take_inputs(parameters, context)
                self._inputs = inputs_of(self, parameters, context)
        except RoofPinError as error:
            self._refusal = error
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        with _as_processing_errors():
            if self._refusal:
                raise self._refusal
            feedback = feedback or QgsProcessingFeedback()
            self.outputs = Outputs(self, parameters, context, feedback, self._inputs)
            return self.execute(parameters, context, feedback)
