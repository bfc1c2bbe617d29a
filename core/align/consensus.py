"""Judging offsets by how well they agree: with a prior, with neighbours, or all together."""

import numpy as np
import torch
from scipy.spatial import KDTree

from ..api.align import Solution, Solve, Unite
from ..api.statuses import Reason
from ..engine.job import Job
from . import gaussians
from .neighbours import Neighbours
from .separation import within
from .verdict import judged

_AGREEMENT = 2.0  # metres
_LEAST_DENSITY, _LEAST_SHARE = 0.3, 0.7  # to pass, with a prior and without
_QUORUM = 0.25  # the least weighted share of buildings that makes a shift the layer's own
_MOST_SEEDS = 500


def solve_singly(request: Solve, job: Job) -> Solution:
    """For methods that give each group one answer, which is kept as it is.

    With a prior, the confidence is the paper's: its density there over its peak's. Without one, it
    is the share of neighbours that moved alike.
    """
    decided = np.isfinite(request.fixed)
    offsets = np.where(decided, request.fixed, request.evidence.offsets[:, 0].astype(float))
    neighbours = Neighbours.of(request.positions, torch.device("cpu"))
    weights = neighbours.close.numpy()
    alike = _closeness(offsets[neighbours.index.numpy()] - offsets[:, None])
    shared = (weights * alike).sum(axis=1) / weights.sum(axis=1).clip(min=1)
    spread, stray = (
        torch.tensor(x.T) for x in (request.guide.spread, offsets - request.guide.mean)
    )
    density = (-gaussians.mahalanobis_squared(spread, stray) / 2).exp().numpy()
    confidence = np.where(np.isfinite(density), density, shared)
    confidence[decided[:, 0]] = 1
    offsets = np.where(decided, offsets, within(offsets, request.max_shift))
    offsets[(np.hypot(*offsets.T) < request.min_shift) & ~decided[:, 0]] = 0
    least = np.where(np.isfinite(density), _LEAST_DENSITY, _LEAST_SHARE)
    return judged(offsets, confidence, {Reason.UNUSUAL: confidence < least})


def unite(request: Unite, job: Job) -> Solution:
    solution = request.solution
    # The best alternative is the estimate before small shifts were rounded to none.
    offsets = np.where(
        np.isfinite(solution.alternatives[:, 0]), solution.alternatives[:, 0], solution.offsets
    )
    weights = solution.confidence + 1e-3
    seeds = offsets[np.argsort(-weights, kind="stable")[:_MOST_SEEDS]]
    shift = seeds[KDTree(offsets).query_ball_point(seeds, _AGREEMENT, return_length=True).argmax()]
    for _ in range(20):
        shift = np.average(offsets, axis=0, weights=weights * _closeness(offsets - shift) + 1e-12)
    support = float(np.mean(weights * _closeness((offsets - shift) / 2)))
    moved = np.tile(shift * (np.hypot(*shift) >= request.min_shift), (len(offsets), 1))
    confidence = solution.confidence * _closeness((offsets - shift) / 2)
    return judged(moved, confidence, {Reason.NO_MATCH: np.full(len(offsets), support < _QUORUM)})


def _closeness(differences: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * (differences**2).sum(axis=-1) / _AGREEMENT**2)
