"""Writing the moved footprints."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsFeature

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.pipeline.align.result import Result, Shifter
from ...core.pipeline.work import Work
from ..footprints import Footprints
from ..ground import ground_of
from ..output import Sink


def write_result(footprints: Footprints, result: Result, sink: Sink, work: Work) -> None:
    """The features are read a second time, so that only a batch of them is ever in memory."""
    shifter = Shifter(result, ground_of(footprints.crs, footprints.context))
    own = fields.own_columns(footprints.fields.names())
    for notice in fields.renaming_notices(footprints.fields.names()):
        work.reporter.warn(notice)
    all_own = len(own) == len(footprints.fields)
    by_id = np.argsort(result.ids)
    done = 0
    for batch in footprints.batches(None):
        ids = np.array([feature.id() for feature in batch])
        part = result[by_id[np.searchsorted(result.ids, ids, sorter=by_id) % len(by_id)]]
        if (part.ids != ids).any():
            raise InputError(f"{footprints.name} changed during the run; run it again.")
        moved = np.flatnonzero(part.moves.any(axis=1))
        _move([batch[row] for row in moved.tolist()], part[moved], shifter)
        added = zip(*(column.tolist() for column in part.field_values().values()))
        for feature, values in zip(batch, added):
            given = feature.attributes()
            kept = given if all_own else [given[index] for index in own]
            feature.setAttributes([*kept, *values, footprints.source_id(feature)])
        sink.add(batch)
        done += len(batch)
        work.advance(done / footprints.count)


def _move(features: list[QgsFeature], moved: Result, shifter: Shifter) -> None:
    geometries = [feature.geometry() for feature in features]
    corners = [geometry.vertexAt(0) for geometry in geometries]
    shifts = shifter.shifts(moved, np.reshape([(c.x(), c.y()) for c in corners], (-1, 2)))
    for feature, geometry, shift in zip(features, geometries, shifts.tolist()):
        geometry.translate(*shift)
        feature.setGeometry(geometry)
