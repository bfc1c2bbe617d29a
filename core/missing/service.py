"""The requests of a search for missing roofs."""

from dataclasses import replace

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from scipy.special import expit

from ..api.align import Shapes
from ..api.missing import (
    CELL_PIXELS,
    LEARNING,
    NO_CHANCE,
    TRAITS,
    FindRoofs,
    LearnRoofs,
    LearntRoofs,
    ProposedRoofs,
    TileRoofs,
)
from ..engine.job import Job, use_cores
from ..vision.pictures import sample
from .features import Encoders
from .learning import TrainingWindow, learn
from .likeness import examples_in
from .network import ROOF, GapNetwork, shipped_weights
from .proposing import NewRoof, StudiedView, without_overlaps
from .view import MappedView

_SECOND_LOOK_PIXELS = 672  # to a side of the view around a roof that runs out of its window
_ENCODING_SHARE = 0.7  # of the time that learning takes


def learn_roofs(request: LearnRoofs, job: Job) -> LearntRoofs:
    shipped, training, views = GapNetwork.of(shipped_weights(), job.device), [], []
    encoders = Encoders(request.models, job)  # even without windows, so that it downloads once
    for number, window in enumerate(request.windows):
        job.progress(_ENCODING_SHARE * number / len(request.windows), LEARNING)
        view = MappedView.of(window)
        if (view.mapped_dots & view.valid_dots).any():
            levels = shipped.standardised(encoders(view.rgb).levels)
            training.append(TrainingWindow.of(view, levels))
            views.append((view, levels[-1]))
    use_cores(1)  # more would hardly be faster, and their number would change the result
    network = learn(shipped_weights(), training, job) if training else shipped
    return LearntRoofs(network.weights(), examples_in(views))


@torch.inference_mode()
def find_roofs(request: FindRoofs, job: Job) -> TileRoofs:
    encoders = Encoders(request.models, job)
    whole = StudiedView(MappedView.of(request.window), encoders, request.learnt, job)
    view, (west, south, east, north) = whole.view, request.core
    core = view.to_pixels([(west, north), (east, south)])

    def is_own(shape: shapely.Geometry, shift: NDArray[np.float64]) -> bool:
        middle = shapely.get_coordinates(shape.centroid)[0] + shift
        return bool(((middle >= core[0]) & (middle < core[1])).all())

    roofs: list[NewRoof] = []
    for blob in whole.blobs():
        job.check()
        if not is_own(blob.shape, np.zeros(2)):
            continue
        if not _runs_out(blob.shape, view, request):
            roofs += whole.roofs_for(blob)
            continue
        corner = shapely.get_coordinates(blob.shape.centroid)[0].round() - _SECOND_LOOK_PIXELS / 2
        around = MappedView.of(request.window, corner, (_SECOND_LOOK_PIXELS,) * 2)
        again, seen = (
            StudiedView(around, encoders, request.learnt, job),
            _moved(blob.shape, -corner),
        )
        for other in again.blobs():
            if other.shape.intersects(seen) and is_own(other.shape, corner):
                found = again.roofs_for(other)
                roofs += [replace(one, shape=_moved(one.shape, corner)) for one in found]

    roofs = without_overlaps(roofs)
    proposed = ProposedRoofs(
        Shapes.of([shapely.transform(roof.shape, view.to_crs).wkb for roof in roofs]),
        np.array([round(roof.confidence, 3) for roof in roofs], float),
        np.array([roof.traits for roof in roofs], np.float32).reshape(-1, TRAITS),
    )
    return TileRoofs(request.core, proposed, _roof_map(whole, core))


def _moved(shape: shapely.Geometry, shift: NDArray[np.float64]) -> shapely.Geometry:
    return shapely.transform(shape, shift.__add__)


def _runs_out(shape: shapely.Geometry, view: MappedView, request: FindRoofs) -> bool:
    """Whether a shape in pixels reaches an edge of the window beyond which the imagery goes on."""
    patch, (low, high) = request.window.patch, np.reshape(shape.bounds, (2, 2))
    middle = (low + high) / 2
    for axis in (0, 1):
        for is_reached, beyond in (
            (low[axis] < CELL_PIXELS, -CELL_PIXELS),
            (high[axis] > view.size[axis] - CELL_PIXELS, view.size[axis] + CELL_PIXELS),
        ):
            place = view.to_crs(np.where(np.arange(2) == axis, beyond, middle))
            if is_reached and sample(patch.pixels[..., 3], (place - patch.origin) / patch.step):
                return True
    return False


def _roof_map(studied: StudiedView, core: NDArray[np.float64]) -> NDArray[np.uint8]:
    """`core` holds two corners in pixels."""
    (left, top), (right, bottom) = np.ceil(core.round() / CELL_PIXELS).astype(int)
    valid = studied.view.valid[CELL_PIXELS // 2 :: CELL_PIXELS, CELL_PIXELS // 2 :: CELL_PIXELS]
    percent = np.where(valid, np.round(100 * expit(studied.logits[ROOF])), NO_CHANCE)
    return percent[top:bottom, left:right].astype(np.uint8)


HANDLERS = {LearnRoofs: learn_roofs, FindRoofs: find_roofs}
