"""Comparing a layer with a reference."""

from __future__ import annotations

import collections

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeedback, QgsRectangle, QgsVariantUtils

from ...core.api import fields
from ...core.api.bounds import reach_into
from ...core.api.errors import InputError
from ...core.api.evaluation import EvaluateFootprints, FootprintEvaluation
from ...core.api.statuses import REMOVED
from ...core.pipeline.reading import Reading, inspect
from ..engine import ENGINE, engine_work
from ..footprints import Footprints
from ..ground import ground_of


def evaluate(
    footprints: Footprints,
    reference: Footprints,
    id_field: str,
    extent: QgsRectangle | None,
    feedback: QgsFeedback | None,
) -> FootprintEvaluation:
    """`extent` is in the reference's CRS, and is by default the box around the reference."""
    truth, found = (
        layer.read(reference.crs, engine_work(feedback)) for layer in (reference, footprints)
    )
    true_rows, true_bounds = _within(truth, extent, reference.name, feedback)
    if extent is None:
        extent = QgsRectangle(*true_bounds[:, :2].min(axis=0), *true_bounds[:, 2:].max(axis=0))
    rows, _ = _within(found, extent, footprints.name, feedback)
    labels, pairs = [str(number) for number in found.ids[rows]], None
    if id_field:
        true_labels = _labels(reference, truth.ids[true_rows], id_field, feedback)
        labels = _labels(footprints, found.ids[rows], id_field, feedback)
        place = {label: index for index, label in enumerate(true_labels) if label}
        matches = [(index, place[label]) for index, label in enumerate(labels) if label in place]
        pairs = np.array(matches, int).reshape(-1, 2)
    request = EvaluateFootprints(
        (footprints.name, reference.name),
        labels,
        found.shapes[rows],
        truth.shapes[true_rows],
        pairs,
        found.offsets[rows] if fields.is_result(footprints.fields.names()) else None,
        ground_of(reference.crs, reference.context).survey(true_bounds[:, :2])[0],
        (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()),
    )
    return ENGINE.call(request, feedback)


def _within(
    reading: Reading, extent: QgsRectangle | None, name: str, feedback: QgsFeedback | None
) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
    """The rows of the standing buildings that reach into `extent`, and their bounds."""
    buildings = inspect(reading.shapes, engine_work(feedback))
    kept = (buildings.area > 0) & ~reading.has(*REMOVED)
    if extent is not None:
        kept &= reach_into(buildings.bounds, extent.toRectF().getCoords())
    if not kept.any():
        raise InputError(f"{name} has no polygons in the area compared; check each layer's CRS.")
    return np.flatnonzero(kept), buildings.bounds[kept]


def _labels(
    layer: Footprints, ids: NDArray[np.int64], field: str, feedback: QgsFeedback | None
) -> list[str]:
    """Each feature's value as text; empty for NULL."""
    if layer.fields.lookupField(field) < 0:
        raise InputError(f"{layer.name} has no field {field}; choose one that both layers have.")
    values = {f.id(): f[field] for batch in layer.batches(feedback) for f in batch}
    labels = [_as_text(values[number]) for number in ids.tolist()]
    for label, count in collections.Counter(filter(None, labels)).most_common(1):
        if count > 1:
            raise InputError(
                f"{field} is {label} more than once in {layer.name}; choose a unique field."
            )
    return labels


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # as a Shapefile holds long integers
        return str(int(value))
    return "" if QgsVariantUtils.isNull(value) else str(value)
