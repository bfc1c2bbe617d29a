"""Writing the moved footprints."""

from __future__ import annotations

from typing import Callable

import numpy as np
from qgis.core import QgsFeedback

from ...core.api.align import DECIDED, REASONS, STATUSES, Solution
from ...core.api.errors import InputError
from ..ground import Ground
from ..output import Sink
from . import fields
from .footprints import Footprints, Reading

_STATUS_NAMES = [status.value for status in STATUSES]
_REASON_NAMES = [reason.value or None for reason in REASONS]


def write_result(
    footprints: Footprints,
    reading: Reading,
    solution: Solution,
    group_of: np.ndarray,
    sink: Sink,
    feedback: QgsFeedback | None,
    progress: Callable[[float], None],
) -> None:
    """`solution` and `group_of` have a row for each of `reading`'s."""
    ground = Ground(footprints.crs, footprints.context)
    own = fields.own_indices(footprints.fields)
    all_own = len(own) == len(footprints.fields)
    confidence_at = footprints.fields.lookupField(fields.CONFIDENCE)
    by_id = np.argsort(reading.ids)
    # One shift in the layer's units for a whole group keeps its shared vertices identical.
    joined = np.bincount(group_of + 1)[group_of + 1] > 1
    shifts: dict[int, tuple[float, float]] = {}
    done = 0
    for batch in footprints.batches(feedback):
        ids = np.array([feature.id() for feature in batch])
        rows = by_id[np.searchsorted(reading.ids, ids, sorter=by_id) % len(by_id)]
        if (reading.ids[rows] != ids).any():
            raise InputError(f"{footprints.name} changed during the run; run it again.")
        part = solution[rows]
        columns = (
            part.offsets - reading.offsets[rows],
            part.offsets,
            part.confidence.round(4),
            part.status,
            part.reason,
            part.has(*DECIDED) & (confidence_at >= 0),
            np.where(joined[rows], group_of[rows], -1),
        )
        for feature, move, offset, confidence, status, reason, decided, group in zip(
            batch, *(column.tolist() for column in columns)
        ):
            if move[0] or move[1]:
                geometry = feature.geometry()
                shift = shifts.get(group)
                if shift is None:
                    corner = geometry.vertexAt(0)
                    shift = ground.to_units(corner.x(), corner.y(), *move)
                    if group >= 0:
                        shifts[group] = shift
                geometry.translate(*shift)
                feature.setGeometry(geometry)
            values = feature.attributes()
            feature.setAttributes(
                [
                    *(values if all_own else [values[index] for index in own]),
                    *offset,
                    values[confidence_at] if decided else confidence,
                    _STATUS_NAMES[status],
                    _REASON_NAMES[reason],
                    footprints.source_id(feature),
                ]
            )
        sink.add(batch)
        done += len(batch)
        progress(done / footprints.count)
