"""What RoofPin's Processing algorithms have in common."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ...core.api.errors import RoofPinError
from ...core.api.memory import naming_lack_of_memory
from ..output import Sink, refuse_replacing, vector_file

Parameters = dict[str, Any]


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
    """Subclasses give `initAlgorithm` and `execute`; their docstring is the help text."""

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
        except RoofPinError as error:
            self._refusal = error
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        with _as_processing_errors():
            if self._refusal:
                raise self._refusal
            return self.execute(parameters, context, feedback or QgsProcessingFeedback())

    def refuse_overwriting(self, layer: QgsVectorLayer | None, parameters: Parameters) -> None:
        """Raise if `OUTPUT` names `layer` itself."""
        value = parameters.get("OUTPUT", "")
        path, table = _file_and_table(
            str(value.sink.staticValue() if hasattr(value, "sink") else value)
        )
        if layer is not None and path is not None:
            refuse_replacing(layer, path, table)

    @contextlib.contextmanager
    def output_layer(
        self,
        parameters: Parameters,
        context: QgsProcessingContext,
        fields: QgsFields,
        geometry_type: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        **file_options: Any,
    ) -> Iterator[Sink]:
        """The sink for `OUTPUT`. Unlike Processing's own, it is safe on existing files."""
        loads = context.layersToLoadOnCompletion()
        target = self.parameterAsOutputLayer(parameters, "OUTPUT", context)
        details = context.layersToLoadOnCompletion().get(target)
        context.setLayersToLoadOnCompletion(loads)
        path, table = _file_and_table(target)
        if path is None:
            sink = Sink(
                *self.parameterAsSink(parameters, "OUTPUT", context, fields, geometry_type, crs)
            )
            yield sink
            sink.close()
            return
        transforms = context.transformContext()
        with vector_file(
            path, fields, geometry_type, crs, transforms, table, **file_options
        ) as sink:
            yield sink
        if details is not None:
            context.addLayerToLoadOnCompletion(sink.destination, details)


def _file_and_table(target: str) -> tuple[Path | None, str | None]:
    """Where a Processing destination points; no file for a scratch layer or a database."""
    if target.startswith("ogr:"):
        uri = QgsDataSourceUri(target[len("ogr:") :])
        return Path(uri.database()), uri.table() or None
    provider, colon, _ = target.partition(":")
    if not target or (colon and provider in ("memory", "postgis", "postgres", "spatialite")):
        return None, None
    path, _, table = target.partition("|layername=")
    known = QgsVectorFileWriter.driverForExtension(Path(path).suffix)
    return Path(path if known else f"{path}.gpkg"), table or None
