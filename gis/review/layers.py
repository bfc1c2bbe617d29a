"""The layers that belong to a review: its imagery, its original, and a result that is on disk."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Callable

import numpy as np
from qgis.core import (
    QgsColorRampShader,
    QgsFeature,
    QgsFeedback,
    QgsGeometry,
    QgsMapLayer,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRectangle,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.api.align import Solution
from ...core.api.statuses import Status
from ...core.pipeline.align.options import Options
from ...core.pipeline.align.originals import room_in
from ...core.pipeline.align.record import KEY, LayerReference, RunRecord
from ...core.pipeline.align.result import Result
from ...core.pipeline.align.signatures import BOUNDS, alike
from ..align.originals import Originals, signatures
from ..align.record import record_of, reference_to
from ..align.result import write_result
from ..align.schema import result_fields
from ..engine import engine_work
from ..footprints import Footprints
from ..output import unused_path, vector_file

_ROOF_MAP_COLOURS = {0: "#002040ff", 20: "#002040ff", 100: "#782040ff"}  # by percent, with alpha


def find_layer(reference: LayerReference, kind: type, project: QgsProject) -> QgsMapLayer | None:
    """The project's layer that a run used. It may have been removed and added again since."""
    if project.mapLayer(reference.id) is not None:
        return project.mapLayer(reference.id)
    matches = []
    for layer in project.mapLayers().values():
        found = reference_to(layer)
        same_table = found.table == reference.table or not (found.table and reference.table)
        same_file = found.path == reference.path and same_table
        if isinstance(layer, kind) and same_file and (found.path or found.name == reference.name):
            matches.append(layer)
    return matches[0] if len(matches) == 1 else None


def imagery_of(result: QgsVectorLayer, project: QgsProject) -> QgsRasterLayer | None:
    record = record_of(result)
    return find_layer(record.imagery, QgsRasterLayer, project) if record else None


def original_of(result: QgsVectorLayer, project: QgsProject) -> QgsVectorLayer | None:
    record = record_of(result)
    return find_layer(record.footprints, QgsVectorLayer, project) if record else None


def true_originals(
    result: QgsVectorLayer, features: list[QgsFeature], originals: Originals, project: QgsProject
) -> list[QgsGeometry | None]:
    """As `Originals.outlines`. What a Shapefile had no room for is sought in the original layer."""
    outlines = originals.outlines(features)
    missing = [at for at, outline in enumerate(outlines) if outline is None]
    layer = original_of(result, project) if missing and room_in(result.source()) else None
    if layer is None:
        return outlines
    for at, wanted in zip(missing, originals.signatures([features[at] for at in missing])[1]):
        if np.isfinite(wanted[0]):
            shapes = [one.geometry() for one in layer.getFeatures(QgsRectangle(*wanted[BOUNDS]))]
            same = alike(signatures(shapes), wanted, originals.ground)
            outlines[at] = shapes[same.argmax()] if same.any() else None
    return outlines


def add_imagery(result: QgsVectorLayer, project: QgsProject) -> QgsRasterLayer | None:
    """The run's imagery, which is added beneath the other layers if the project lacks its file."""
    record, imagery = record_of(result), imagery_of(result, project)
    if imagery is None and record is not None and Path(record.imagery.path).is_file():
        imagery = QgsRasterLayer(record.imagery.path, Path(record.imagery.path).stem)
        if imagery.isValid():
            project.layerTreeRoot().addLayer(project.addMapLayer(imagery, False))
    return imagery


def add_roof_map(path: Path, imagery: QgsRasterLayer, project: QgsProject) -> QgsRasterLayer:
    """Just above the imagery, which shows through wherever there is no roof."""
    layer, ramp, shader = (
        QgsRasterLayer(str(path), path.stem),
        QgsColorRampShader(),
        QgsRasterShader(),
    )
    ramp.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(percent, QColor(colour), f"{percent}% roof")
            for percent, colour in _ROOF_MAP_COLOURS.items()
        ]
    )
    ramp.setMinimumValue(0)
    ramp.setMaximumValue(100)
    shader.setRasterShaderFunction(ramp)
    layer.setRenderer(QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader))
    root = project.layerTreeRoot()
    below = root.findLayer(imagery.id())
    group = below.parent() if below else root
    group.insertLayer(
        group.children().index(below) if below else 0, project.addMapLayer(layer, False)
    )
    return layer


def remember_imagery(result: QgsVectorLayer, imagery: QgsRasterLayer) -> None:
    if record := record_of(result):
        record = dataclasses.replace(record, imagery=reference_to(imagery))
        result.setCustomProperty(KEY, record.to_json())


def is_scratch(layer: QgsVectorLayer) -> bool:
    """Whether it vanishes when QGIS exits."""
    emptied = Path(QgsProcessingUtils.tempFolder()).resolve()
    return layer.providerType() == "memory" or emptied in Path(reference_to(layer).path).parents


def keep_on_disk(result: QgsVectorLayer, project: QgsProject) -> Path:
    """Move a scratch result, with its unsaved edits, into a GeoPackage."""
    path, record = unused_path(result, result.name(), ".gpkg"), record_of(result)
    footprints = Footprints(result, project.transformContext())
    with vector_file(
        path,
        footprints.fields,
        footprints.wkb_type,
        footprints.crs,
        footprints.context,
        key_field=footprints.key_field,
        metadata={KEY: record.to_json()} if record else None,
    ) as sink:
        for batch in footprints.batches(None):
            sink.add(batch)
    result.rollBack()
    result.setDataSource(sink.destination, result.name(), "ogr")
    return path


def unaligned_copy(
    layer: QgsVectorLayer, imagery: QgsRasterLayer, project: QgsProject
) -> tuple[Path, RunRecord, Callable[[QgsFeedback], None]]:
    """For aligning building by building: the work that writes a result with all still to review."""
    footprints = Footprints(layer, project.transformContext())
    path = unused_path(layer, f"{layer.name()} aligned", ".gpkg")
    record = RunRecord(reference_to(layer), reference_to(imagery), Options())

    def write(feedback: QgsFeedback) -> None:
        work = engine_work(feedback)
        reading = footprints.read(footprints.crs, work)
        solution = Solution.unmoved(len(reading.ids), Status.REVIEW)
        with vector_file(
            path,
            result_fields(footprints.fields, footprints.whole_ids),
            footprints.wkb_type,
            footprints.crs,
            footprints.context,
            key_field=footprints.key_field,
            metadata={KEY: record.to_json()},
        ) as sink:
            no_groups = np.full(len(solution), -1)
            write_result(footprints, Result.of(reading, solution, no_groups), sink, work)

    return path, record, write
