"""Writing the moved footprints."""

from __future__ import annotations

import itertools

import numpy as np
from qgis.core import QgsFeature, QgsGeometry

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.pipeline.align.originals import room_in
from ...core.pipeline.align.result import Result, Shifter
from ...core.pipeline.work import Work
from ..footprints import Footprints
from ..ground import corner_of, ground_of
from ..output import Sink


def write_result(footprints: Footprints, result: Result, sink: Sink, work: Work) -> None:
    """The features are read a second time, so that only a batch of them is ever in memory."""
    shifter = Shifter(result, ground_of(footprints.crs, footprints.context))
    own = fields.own_columns(footprints.fields.names())
    for notice in fields.renaming_notices(footprints.fields.names()):
        work.reporter.warn(notice)
    all_own = len(own) == len(footprints.fields)
    originals, room = footprints.originals, room_in(sink.destination)
    aligned_before = fields.is_result(footprints.fields.names())
    no_history = [itertools.repeat(None)] * (len(fields.HISTORY) - 1)
    by_id = np.argsort(result.ids)
    done = 0
    for batch in footprints.batches(None):
        ids = np.array([feature.id() for feature in batch])
        part = result[by_id[np.searchsorted(result.ids, ids, sorter=by_id) % len(by_id)]]
        if (part.ids != ids).any():
            raise _changed(footprints)
        shapes = [feature.geometry() for feature in batch]
        if aligned_before:
            part.heed_doubts(originals.column(batch, fields.REASON))
            texts = originals.texts(batch, room)
            history = zip(texts, *(originals.column(batch, name) for name in fields.HISTORY[1:]))
        else:
            history = zip(originals.encode(shapes, room), *no_history)
        _move(batch, shapes, part, shifter)
        added = zip(*(column.tolist() for column in part.field_values().values()))
        for feature, values, past in zip(batch, added, history):
            given = feature.attributes()
            kept = given if all_own else [given[index] for index in own]
            feature.setAttributes([*kept, *values, footprints.source_id(feature), *past])
        sink.add(batch)
        done += len(batch)
        work.advance(done / footprints.count)
    if done != len(result):
        raise _changed(footprints)


def _changed(footprints: Footprints) -> InputError:
    return InputError(f"{footprints.name} changed during the run; run it again.")


def _move(
    features: list[QgsFeature], shapes: list[QgsGeometry], result: Result, shifter: Shifter
) -> None:
    moved = np.flatnonzero(result.moves.any(axis=1))
    corners = np.reshape([corner_of(shapes[row]) for row in moved.tolist()], (-1, 2))
    shifts = shifter.shifts(result[moved], corners)
    for row, shift in zip(moved.tolist(), shifts.tolist()):
        shapes[row].translate(*shift)
        features[row].setGeometry(shapes[row])
