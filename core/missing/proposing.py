"""From a view's blobs to proposals: outlined, clear of all footprints, and judged."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit

from ..api.missing import PIXEL_METRES, LearntRoofs, Role
from ..engine.job import Job
from ..roofs.polygons import largest
from ..roofs.squaring import regularise
from .blobs import Blob, blobs_in, chances_by_dot
from .features import Encoders
from .likeness import MappedLooks, looks_of, unit
from .network import UNMAPPED, UNMAPPED_MIDDLE, GapNetwork
from .outlining import traced
from .view import MappedView

LEAST_CONFIDENCE = 0.5
_LEAST_STRENGTH = 0.15  # of a blob that is worth tracing
_LEAST_AREA = 8 / PIXEL_METRES**2  # pixels
_ROUGHNESS = 1.5  # pixels, of a traced outline
_CLEARANCE = 0.1  # pixels between a proposal and any other shape, which survive reprojection
_TOUCHING = 3.0  # pixels
_DISMISSED_SHARE = 0.25  # of a proposal, from which it is one that was dismissed
_LEAST_LEFT = 0.5  # of a proposal, after likelier ones are taken away
# What each doubt takes from the logarithm of a blob's odds, to which _BASE is added first.
_BASE = 1.0
_PER_UNLIKENESS = 0.7
_PER_UNFILLED, _MOST_UNFILLED = 4.0, 0.35  # of the rectangle around it
_ALL_TOUCHING = 1.5  # a gap that footprints enclose is often a yard
_ALL_MAPPED = 5.0  # SAM's roof runs on under a footprint, so this may be the rest of that one
_STRAY_TWIN = 2.0  # beside it lies a footprint of its size, which may have missed this roof


@dataclass(frozen=True)
class NewRoof:
    """A row of `ProposedRoofs`, in pixels."""

    shape: shapely.Polygon
    confidence: float
    traits: NDArray[np.float32]


class StudiedView:
    """`logits` is the network's answer for `view`."""

    def __init__(self, view: MappedView, encoders: Encoders, learnt: LearntRoofs, job: Job) -> None:
        self.view, self._sam, self._features = view, encoders.sam, encoders(view.rgb)
        network = GapNetwork.of(learnt.weights, job.device)
        levels = network.standardised(self._features.levels)
        self.logits = network.answer(levels, view.mapped_cells).cpu().numpy()
        self._coarse: torch.Tensor = levels[-1]
        self._learnt, self._mapped_looks = learnt, MappedLooks(learnt.examples)

    def blobs(self) -> list[Blob]:
        maps = map(chances_by_dot, self.logits[[UNMAPPED, UNMAPPED_MIDDLE]])
        return [blob for blob in blobs_in(self.view, *maps) if blob.strength >= _LEAST_STRENGTH]

    def roofs_for(self, blob: Blob) -> list[NewRoof]:
        """One, or none."""
        looks = looks_of(blob.shape, self._coarse)
        odds = _BASE + logit(blob.strength) - _PER_UNLIKENESS * self._mapped_looks.unlikeness(looks)
        # Each step costs more than the last, and only lowers the odds.
        if expit(odds) < LEAST_CONFIDENCE:
            return []
        whole = traced(blob, self._features, self._sam)
        footprints = _grown(self._near(whole, *set(Role) - {Role.DISMISSED}))
        free = largest(whole - footprints)
        if free.area < _LEAST_AREA:
            return []
        odds -= self._doubt_from_neighbours(whole, free, footprints)
        if expit(odds) < LEAST_CONFIDENCE:
            return []
        squared = regularise(free, _ROUGHNESS)
        shape = largest(squared - _grown(self._near(squared, *Role)))
        if shape.area < _LEAST_AREA or self._was_dismissed(squared):
            return []
        unfilled = 1 - shape.area / shapely.oriented_envelope(shape).area
        confidence = float(expit(odds - _PER_UNFILLED * min(unfilled, _MOST_UNFILLED)))
        if confidence < LEAST_CONFIDENCE:
            return []
        weights = self._learnt.weights
        traits = unit((looks - weights["trait_mean"]) @ weights["trait_axes"])
        return [NewRoof(shape, confidence, traits)]

    def _doubt_from_neighbours(
        self, whole: shapely.Polygon, free: shapely.Polygon, footprints: shapely.Geometry
    ) -> float:
        """`free` is the part of the traced roof `whole` that is clear of the `footprints`."""
        touching = (free.boundary & footprints.buffer(_TOUCHING)).length / free.length
        areas = shapely.area(self._near(free, Role.NEAR_ROOF))
        twin = np.max(np.minimum(areas, free.area) / np.maximum(areas, free.area), initial=0)
        mapped = 1 - free.area / whole.area
        return float(_ALL_TOUCHING * touching + _ALL_MAPPED * mapped + _STRAY_TWIN * twin)

    def _was_dismissed(self, shape: shapely.Polygon) -> bool:
        dismissed = shapely.union_all(self._near(shape, Role.DISMISSED))
        return bool((shape & dismissed).area >= _DISMISSED_SHARE * shape.area)

    @functools.cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.view.shapes)

    def _near(self, shape: shapely.Geometry, *roles: Role) -> NDArray[np.object_]:
        rows = self._tree.query(shape, "dwithin", _TOUCHING)
        return self.view.shapes[rows[np.isin(self.view.roles[rows], roles)]]


def _grown(shapes: NDArray[np.object_]) -> shapely.Geometry:
    return shapely.union_all(shapely.buffer(shapes, _CLEARANCE, join_style="mitre"))


def without_overlaps(roofs: list[NewRoof]) -> list[NewRoof]:
    """Likeliest first, and each without what a likelier one covers."""
    roofs = sorted(roofs, key=lambda roof: -roof.confidence)
    tree, kept = shapely.STRtree([roof.shape for roof in roofs]), dict[int, NewRoof]()
    for row, roof in enumerate(roofs):
        others = np.array([kept[other].shape for other in tree.query(roof.shape) if other in kept])
        left = largest(roof.shape - _grown(others)) if len(others) else roof.shape
        if left.area >= _LEAST_LEFT * roof.shape.area:
            kept[row] = replace(roof, shape=left)
    return list(kept.values())
