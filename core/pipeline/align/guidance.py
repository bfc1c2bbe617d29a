"""What controls and an offset model add to a scene before it is measured."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...api.align import Guide
from ...api.engine import Request
from ...api.errors import InputError
from ...api.imagery import Patch
from ...api.offsets import CROP, ControlFit, DescribeModel, FitControls, PredictOffsets
from ...api.statuses import NO_STATUS, PLACED
from ..reading import inspect
from ..sources import FootprintSource
from ..work import Work
from .scene import Scene
from .tiles import Tile, cut, work_through

# A model's errors on its own examples understate those elsewhere.
_MODEL_DOUBT, _MODEL_FLOOR = 2.0, np.array([1.0, 0, 1.0])


def fit_controls(scene: Scene, controls: FootprintSource, work: Work) -> ControlFit:
    """With feature ids as its `footprints`, so that it serves any scene of the same layer."""
    reading, layout = controls.read(scene.imagery.crs, work), scene.layout
    buildings = inspect(reading.shapes, work)
    reviewed = reading.has(*PLACED)
    rows = np.flatnonzero((buildings.area > 0) & (reviewed | (reading.status == NO_STATUS)))
    if not len(rows):
        raise InputError(
            f"{controls.name} holds no controls; draw some roofs in it, or accept some in Review."
        )
    request = FitControls(
        reading.shapes[rows],
        np.where(reviewed[rows, None], reading.offsets[rows], np.nan),
        scene.imagery.ground.survey(buildings.vertex[rows])[0],
        layout.shapes[layout.members],
        scene.options.limit,
    )
    fit = work.call(request)
    return replace(fit, footprints=scene.reading.ids[layout.members[fit.footprints]])


def use_controls(scene: Scene, fit: ControlFit) -> NDArray[np.float64]:
    """Set the scene's prior. Returns (groups, 2) offsets for those that are controls, else NaN."""
    layout = scene.layout
    scene.guide = Guide.everywhere(fit.mean, fit.spread, len(layout.groups))
    ids = scene.reading.ids[layout.members]
    _, members, controls = np.intersect1d(ids, fit.footprints, return_indices=True)
    fixed = np.full((len(layout.groups), 2), np.nan)
    fixed[layout.group_of[layout.members[members]]] = fit.offsets[controls]
    return fixed


def model_guide(scene: Scene, work: Work) -> Guide:
    """Each group's offset as the model predicts it."""
    path, layout = scene.options.model, scene.layout
    info = work.call(DescribeModel(path))
    means = np.full((len(layout.groups), 2), np.nan, np.float32)

    def request(tile: Tile, patch: Patch) -> Request[NDArray[np.floating]]:
        return PredictOffsets(path, patch, layout.select(tile.groups)[0])

    # This margin fills any crop that a footprint may fall in.
    tiles = cut(layout.groups, info.resolution, 1.5 * CROP * info.resolution)
    answers = work_through(tiles, scene.imagery, info.resolution, request, work)
    for number, (tile, offsets) in enumerate(answers, 1):
        counts = layout.groups.count[tile.groups]
        means[tile.groups] = np.add.reduceat(offsets, np.cumsum(counts) - counts) / counts[:, None]
        work.advance(number / len(tiles))
    spread = _MODEL_DOUBT * info.spread + _MODEL_FLOOR
    return Guide.everywhere(means, spread, len(means))
