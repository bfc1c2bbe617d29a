"""Offsets that are not `auto`'s own, judged by what `auto` found."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from ..api.align import Impose, Solution, Unite
from ..api.statuses import Reason
from ..engine.job import Job
from . import gaussians
from .confidence import moved_to, with_statuses, within
from .outlines import Floats

_AGREEMENT = 2.0  # metres
_MOST_SEEDS = 500
_ROUNDS = 20


def impose(request: Impose, job: Job) -> Solution:
    """With a guide, the confidence is the paper's: its density there over its peak's.

    That says nothing of the imagery, so it counts only where `auto` does not doubt the roof.
    """
    offsets = within(request.offsets, request.max_shift)
    offsets[np.hypot(*offsets.T) < request.min_shift] = 0
    solution = moved_to(request.solution, offsets, Reason.UNUSUAL)
    spread, stray = (
        torch.tensor(part.T) for part in (request.guide.spread, offsets - request.guide.mean)
    )
    density = (-gaussians.mahalanobis_squared(spread, stray) / 2).exp().numpy()
    lower = replace(solution, confidence=np.fmin(solution.confidence, density))
    solution = with_statuses(lower, {Reason.UNUSUAL: solution.reason == 0})
    return replace(solution, confidence=np.where(np.isnan(density), solution.confidence, density))


def unite(request: Unite, job: Job) -> Solution:
    solution = request.solution
    shift = _agreed_shift(solution) if request.shift is None else request.shift
    moved = np.tile(shift * (np.hypot(*shift) >= request.min_shift), (len(solution), 1))
    return moved_to(solution, moved, Reason.UNUSUAL)


def _agreed_shift(solution: Solution) -> Floats:
    # The best alternative is the estimate before small shifts were rounded to none.
    likeliest = solution.alternatives[:, 0]
    is_rounded = np.hypot(*(likeliest - solution.offsets).T) < _AGREEMENT
    offsets = np.where(
        (is_rounded & ~solution.offsets.any(axis=1))[:, None], likeliest, solution.offsets
    )
    weights = solution.confidence + 1e-3
    seeds = offsets[np.argsort(-weights, kind="stable")[:_MOST_SEEDS]]
    shift = seeds[KDTree(offsets).query_ball_point(seeds, _AGREEMENT, return_length=True).argmax()]
    for _ in range(_ROUNDS):
        shift = np.average(offsets, axis=0, weights=weights * _closeness(offsets - shift) + 1e-12)
    return shift


def _closeness(differences: Floats) -> Floats:
    return np.exp(-0.5 * (differences**2).sum(axis=-1) / _AGREEMENT**2)
