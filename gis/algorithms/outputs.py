"""The one path that every output of every algorithm takes."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
)

from ...core.api.errors import OutputError
from ...core.api.files import local_path, refuse_unwritable_folder, staged
from ...core.api.output.formats import GEOTIFF_SIDE_ENDINGS, GEOTIFF_SUFFIXES
from ...core.api.output.inputs import check_files, same_file
from ...core.api.output.layer_file import LayerFile
from ..engine import check_cancelled
from ..output import Sink, vector_file
from ..output.destinations import Destination, Scratch, destination_of
from ..output.postgis import PostgisTable
from ..output.scratch import scratch_layer
from ..output.sources import Inputs

Parameters = dict[str, Any]
_COORDINATES = re.compile(r"[-+\d.e ]+,")  # an extent may also be given as a layer
_TRAINING_ENDINGS = (".resume", ".best")  # of the files that training keeps beside its output


def inputs_of(
    algorithm: QgsProcessingAlgorithm, parameters: Parameters, context: QgsProcessingContext
) -> Inputs:
    """Every layer and file that is given to it. Call it on the layers' thread."""
    inputs = Inputs()
    for definition in algorithm.parameterDefinitions():
        name, layer = definition.name(), None
        value = parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        if value is None or value == "":
            continue
        if definition.type() in ("source", "vector"):
            layer = algorithm.parameterAsVectorLayer({name: value}, name, context)
        elif definition.type() == "raster":
            layer = algorithm.parameterAsRasterLayer(parameters, name, context)
        elif definition.type() == "extent" and not _COORDINATES.match(str(value)):
            layer = algorithm.parameterAsLayer(parameters, name, context)
        elif definition.type() == "file":
            inputs.add_path(Path(algorithm.parameterAsFile(parameters, name, context)))
        if layer is not None:
            inputs.add_layer(layer)
    return inputs


class Outputs:
    """Making it refuses, before any work, every output that must not or cannot be written."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: Parameters,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        inputs: Inputs,
    ) -> None:
        self._context, self._feedback = context, feedback
        self._paths: dict[str, Path] = {}
        self._layers: dict[str, Destination] = {}
        self._loading: dict[str, Any] = {}  # how Processing is to show each layer
        for definition in algorithm.destinationParameterDefinitions():
            name = definition.name()
            if definition.type() == "sink":
                self._add_layer(algorithm, parameters, name, inputs)
            elif definition.type() == "rasterDestination":
                text = algorithm.parameterAsOutputLayer(parameters, name, context)
                self._add_file(definition, text, GEOTIFF_SUFFIXES, GEOTIFF_SIDE_ENDINGS, inputs)
            elif definition.type() == "fileDestination":
                text = algorithm.parameterAsFileOutput(parameters, name, context)
                suffixes = re.findall(r"\*(\.\w+)", definition.fileFilter())
                self._add_file(definition, text, suffixes, _TRAINING_ENDINGS, inputs)
            elif text := algorithm.parameterAsFileOutput(parameters, name, context):
                self._paths[name] = local_path(text)
                refuse_unwritable_folder(self._paths[name])
        self._refuse_clashes()

    def path(self, name: str = "OUTPUT") -> Path:
        """Of a file or a folder."""
        if name not in self._paths:
            raise OutputError(f"Name a destination for {name}.")
        return self._paths[name]

    def optional_path(self, name: str) -> Path | None:
        return self._paths.get(name)

    def has_layer(self, name: str) -> bool:
        """False for an optional one that was skipped."""
        return name in self._layers

    def write_report(self, html: str, name: str = "OUTPUT") -> str | None:
        if (path := self.optional_path(name)) is None:
            return None
        with staged(path) as draft:
            draft.write_text(html, encoding="utf-8")
            check_cancelled(self._feedback)
        return str(path)

    @contextlib.contextmanager
    def layer(
        self,
        fields: QgsFields,
        geometry_type: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        name: str = "OUTPUT",
        key_field: str | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Iterator[Sink]:
        """Unlike Processing's own sink, it touches nothing until the block has ended well."""
        target, context, feedback = self._layers[name], self._context, self._feedback
        if isinstance(target, Scratch):
            opened = scratch_layer(
                target.name, fields, geometry_type, crs, context.temporaryLayerStore()
            )
        elif isinstance(target, PostgisTable):
            opened = target.open(fields, geometry_type, crs, feedback)
        else:
            opened = vector_file(
                target.path,
                fields,
                geometry_type,
                crs,
                context.transformContext(),
                target.table,
                key_field,
                metadata,
                feedback,
            )
        with opened as sink:
            yield sink
            check_cancelled(feedback)
        sink.report(feedback)
        if self._loading[name] is not None:
            context.addLayerToLoadOnCompletion(sink.destination, self._loading[name])

    def _add_layer(
        self, algorithm: QgsProcessingAlgorithm, parameters: Parameters, name: str, inputs: Inputs
    ) -> None:
        value, context = parameters.get(name), self._context
        if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():
            raise OutputError("RoofPin does not append to a layer; choose a new one.")
        flags = algorithm.parameterDefinition(name).flags()
        is_optional = flags & QgsProcessingParameterDefinition.Flag.FlagOptional
        loading = context.layersToLoadOnCompletion()
        text = algorithm.parameterAsOutputLayer(parameters, name, context)
        if not text and is_optional:
            return
        self._loading[name] = context.layersToLoadOnCompletion().get(text)
        context.setLayersToLoadOnCompletion(loading)  # not before the layer exists
        target = self._layers[name] = destination_of(text)
        if isinstance(target, LayerFile):
            target.check(inputs.files)
        elif isinstance(target, PostgisTable):
            target.check(inputs.tables)

    def _add_file(
        self,
        definition: QgsProcessingParameterDefinition,
        text: str,
        suffixes: Sequence[str],
        side_endings: Sequence[str],
        inputs: Inputs,
    ) -> None:
        if not text:
            return
        path = local_path(text)
        path = path if path.suffix else Path(f"{path}{suffixes[0]}")
        check_files([path, *(Path(f"{path}{ending}") for ending in side_endings)], inputs.files)
        if path.suffix.lower() not in suffixes:
            raise OutputError(
                f"Give the {definition.description().lower()} a name that ends in {suffixes[0]}."
            )
        self._paths[definition.name()] = path

    def _refuse_clashes(self) -> None:
        layers = [one for one in self._layers.values() if not isinstance(one, Scratch)]
        for first, second in itertools.combinations([*self._paths.values(), *layers], 2):
            if _same(first, second):
                raise OutputError("Two outputs have the same name; give each its own.")


def _same(first: object, second: object) -> bool:
    if isinstance(first, LayerFile) and isinstance(second, LayerFile):
        return same_file(first.path, second.path) and first.table.lower() == second.table.lower()
    if isinstance(first, PostgisTable) and isinstance(second, PostgisTable):
        return first.name == second.name
    return isinstance(first, Path) and isinstance(second, Path) and same_file(first, second)
