"""Training an offset model on an aligned layer and its imagery."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from qgis.core import QgsProcessingFeedback

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.offsets import CROP, Examples, TrainedOffsets, TrainOffsets
from ...core.pipeline.align.layout import lay_out
from ...core.pipeline.align.tiles import cut
from ...core.pipeline.imagery import Imagery
from ..engine import call_in_own_process, engine_work
from ..footprints import Footprints

_MOST_PIXELS = 60_000_000  # a larger layer is sampled, tile by tile


def train_offsets(
    footprints: Footprints,
    imagery: Imagery,
    resolution: float,
    backbone: str,
    steps: int,
    path: Path,
    feedback: QgsProcessingFeedback,
) -> TrainedOffsets:
    if not fields.is_result(footprints.fields.names()):
        raise InputError(
            f"{footprints.name} has no offsets to learn from; choose a result of Align."
        )
    feedback.setProgressText("Reading examples")
    work = engine_work(feedback)
    reading = footprints.read(imagery.crs, work)
    layout = lay_out(reading, imagery, False, work)
    tiles = cut(layout.groups, resolution, CROP * resolution)
    examples, pixels = [], 0
    for index in np.random.default_rng(0).permutation(len(tiles)):
        work.check()
        rows = layout.members[layout.groups.first[tiles[index].groups]]
        rows = rows[reading.trust[rows] > 0]
        if len(rows) and pixels < _MOST_PIXELS:
            patch = imagery.read(tiles[index].window, resolution, work)
            examples.append(
                Examples(patch, layout.shapes[rows], reading.offsets[rows], reading.trust[rows])
            )
            pixels += patch.pixels[..., 0].size
    if not examples:
        raise InputError(
            f"{footprints.name} has no aligned buildings on {imagery.name}; "
            "choose the imagery that it was aligned to."
        )
    feedback.pushInfo(f"Training on {sum(len(part.weights) for part in examples):,} buildings.")
    request = TrainOffsets(examples, resolution, backbone, steps, str(path.resolve()))
    return call_in_own_process(request, feedback)
