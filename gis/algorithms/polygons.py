"""Polygon inputs of the algorithms."""

from __future__ import annotations

import contextlib

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterFeatureSource,
    QgsVectorLayer,
)

from ..footprints import Footprints
from ..vector_layers import checked_batches
from .base import Parameters

POLYGON = QgsProcessing.SourceType.TypeVectorPolygon


def polygon_source(
    name: str, label: str, optional: bool = False
) -> QgsProcessingParameterFeatureSource:
    return QgsProcessingParameterFeatureSource(name, label, [POLYGON], optional=optional)


def chosen_features(
    algorithm: QgsProcessingAlgorithm,
    parameters: Parameters,
    name: str,
    context: QgsProcessingContext,
) -> tuple[QgsVectorLayer | None, list[int] | None]:
    """A source's layer, and the ids that its selection, filter or limit leaves, if it has any."""
    value = parameters.get(name)
    if not isinstance(value, QgsProcessingFeatureSourceDefinition):
        return algorithm.parameterAsVectorLayer(parameters, name, context), None
    layer = algorithm.parameterAsVectorLayer({name: value.source}, name, context)
    narrowed = value.selectedFeaturesOnly or value.featureLimit >= 0 or value.filterExpression
    if layer is None or not narrowed:
        return layer, None
    source = algorithm.parameterAsSource(parameters, name, context)  # must outlive its iterator
    features = source.getFeatures(
        QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry),
        QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks,
    )
    with contextlib.closing(features):
        return layer, [f.id() for some in checked_batches(features, layer.name()) for f in some]


def footprints_of(
    algorithm: QgsProcessingAlgorithm,
    parameters: Parameters,
    name: str,
    context: QgsProcessingContext,
) -> Footprints:
    layer, chosen = chosen_features(algorithm, parameters, name, context)
    return Footprints(layer, context.transformContext(), chosen)
